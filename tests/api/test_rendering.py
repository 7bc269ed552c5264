from xml.etree import ElementTree

import pytest

import seqvat

pytestmark = pytest.mark.slow


def span(label, text, start):
    return {"label": label, "text": text, "start": start, "end": start + len(text), "probability": 0.5}


def test_a_notebook_gets_the_original_text_with_its_spans_marked(model):
    predictions = seqvat.load(model).predict_batch(["boil  two eggs <script>", "fry & serve"])
    page = ElementTree.fromstring(f"<p>{seqvat.render(predictions)._repr_html_()}</p>")
    assert ["".join(line.itertext()) for line in page.findall("div")] == [each["text"] for each in predictions]
    spans = [(span["label"], span["text"]) for each in predictions for span in each["spans"]]
    assert ("food", "eggs") in spans
    assert [(mark.get("data-label"), mark.text) for mark in page.iter("mark")] == spans


def test_nested_spans_and_sentence_labels_show_in_a_terminal_and_a_notebook():
    spans = [span("dish", "egg pie", 0), span("food", "egg", 0), span("form", "pie", 4), span("mark", "!", 7)]
    prediction = {"text": "egg pie!", "spans": spans, "labels": {"intent": {"label": "<cook>", "probability": 1.0}}}
    assert str(seqvat.render(prediction)) == "[[egg](food) [pie](form)](dish)[!](mark)  (intent: <cook>)"
    page = ElementTree.fromstring(f"<p>{seqvat.render(prediction).html}</p>")
    assert [mark.text for mark in page.findall("div/mark/mark")] == ["egg", "pie"]
    assert page.find("div/span").get("data-label") == "intent: <cook>"


@pytest.mark.parametrize("other", ["boil eggs", {"text": "boil eggs", "spans": [(5, 9, "food")]}])
def test_nothing_else_is_taken_for_a_prediction(other):
    with pytest.raises(TypeError, match=r"model\.predict"):
        seqvat.render(other)


def test_a_relation_tells_namesakes_apart():
    spans = [span("PER", "Ann", 0), span("LOC", "York", 4), span("LOC", "York", 9)]
    relations = [{"label": "in", "head": 0, "tail": 2, "probability": 0.5}]
    rendering = seqvat.render({"text": "Ann York York", "spans": spans, "relations": relations})
    assert str(rendering) == "[Ann](PER) [York](LOC) [York](LOC #1)  (Ann -in-> York #1)"
    text = ElementTree.fromstring(f"<p>{rendering.html}</p>").find("div")
    numbers = [[number.get("data-number") for number in each] for each in text]
    assert [each.get("data-label") for each in text] == ["PER", "in", "LOC", "LOC"]
    assert numbers == [[], ["1"], [], ["1"]]
