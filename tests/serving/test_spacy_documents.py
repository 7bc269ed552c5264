import pytest
import spacy
from pytest import approx
from spacy.tokens import Doc

import seqvat
from tests.paths import FIXTURES


def test_a_model_that_cuts_documents_gives_its_own_spans_whatever_spacy_has_marked(model, tmp_path):
    predictor = seqvat.load(model, overrides={"segmenter": "sentences", "model.consistency": 2})
    predictor.archive.save(tmp_path / "model.tar.gz")
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("seqvat", config={"model": str(tmp_path / "model.tar.gz")})
    text = "how do I boil eggs\n\nrice. how do I fry\neggs"
    assert [(e.start_char, e.end_char, e.label_, e._.seqvat_probability) for e in nlp(text).ents] == [
        (s["start"], s["end"], s["label"], approx(s["probability"], abs=1e-6)) for s in predictor.predict(text)["spans"]
    ]


@pytest.mark.parametrize("is_parsed", [True, False])
def test_a_token_is_split_at_the_edges_of_a_span_and_its_sentences_stay(is_parsed):
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(FIXTURES / "format_2/folders/lists.tar.gz")})
    parse = {"heads": [1, 1, 2], "deps": ["dep", "ROOT", "ROOT"]} if is_parsed else {"sent_starts": [True, False, True]}
    doc = nlp(Doc(nlp.vocab, ["see", "ORD-1,ORD-2", "xORD-3"], **parse))
    assert [each.text for each in doc.ents if each.label_ == "ticket"] == ["ORD-1", "ORD-2", "ORD-3"]
    assert [each.text for each in doc.sents] == ["see ORD-1,ORD-2", "xORD-3"]
