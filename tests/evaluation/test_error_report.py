import itertools
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

import seqvat
from seqvat.common.errors import SeqvatError
from seqvat.data.sentence import Location, Sentence, Source
from seqvat.data.spans import Span, from_spans, layered
from seqvat.evaluation.comparison import compare
from seqvat.evaluation.metrics import F1
from seqvat.evaluation.scoring import Evaluation, evaluate
from seqvat.evaluation.statistics import randomisation_p_value
from seqvat.inference.readings import Reading
from seqvat.reports.error_cases import list_cases
from seqvat.reports.error_report import render_comparison, render_error_report
from seqvat.reports.pages import Mark, marked, shown_probability
from tests import workplaces
from tests.paths import FIXTURES, TEST

SPANS = st.sets(
    st.builds(
        lambda a, n, label: Span(a, min(a + n, 8), label), st.integers(0, 7), st.integers(1, 4), st.sampled_from("ab")
    ),
    max_size=4,
)


class Drawn(HTMLParser):
    """The text of some HTML, and the labels of the marks around each character that are not faint."""

    def __init__(self, html):
        super().__init__()
        self.text, self.labels, self.tags, self._open = "", [], set(), []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "mark":
            self._open.append(dict(attributes))

    def handle_endtag(self, tag):
        if tag == "mark":
            self._open.pop()

    def handle_data(self, data):
        self.text += data
        self.labels += [sorted(mark["data-label"] for mark in self._open if "class" not in mark)] * len(data)

    def under(self, label):
        return "".join(character for character, own in zip(self.text, self.labels, strict=True) if label in own)


def evaluation(*records, split=r"\S+"):
    """Each record is its text, its gold and predicted spans over words, and perhaps its gold and predicted intent."""
    sentences, readings = [], []
    for line, (text, gold, predicted, *intents) in enumerate(records, start=1):
        offsets = [found.span() for found in re.finditer(split, text)]
        (outer, *inner), (found, *found_inside) = (
            list(layered(itertools.starmap(Span, spans))) or [[]] for spans in (gold, predicted)
        )
        sentences.append(
            Sentence(
                [text[start:end] for start, end in offsets],
                from_spans(outer, len(offsets)),
                location=Location("folder/test.jsonl", line),
                source=Source(text=text, offsets=offsets),
                labels={"intent": intents[0]} if intents else {},
                inner_tags=[from_spans(layer, len(offsets)) for layer in inner],
            )
        )
        readings.append(
            Reading(
                from_spans(found, len(offsets)),
                dict.fromkeys(found, 0.9),
                labels={"intent": {intents[1]: 0.7}} if intents else {},
                inner_spans=dict.fromkeys(itertools.chain(*found_inside), 0.6),
            )
        )
    return Evaluation(sentences, readings, has_spans=True)


@given(SPANS)
def test_marks_cover_exactly_their_characters_however_they_overlap(spans):
    drawn = Drawn(marked("<a&b>cd'", [Mark(*span) for span in spans]))
    assert drawn.text == "<a&b>cd'"
    assert drawn.labels == [sorted(span.label for span in spans if span.start <= t < span.end) for t in range(8)]


@given(SPANS, SPANS)
def test_every_wrong_span_of_either_side_is_drawn(gold, predicted):
    cases = list(list_cases([evaluation((" ".join("01234567"), gold, predicted))]))
    for side, wrong in enumerate((gold - predicted, predicted - gold)):
        for start, end, label in wrong:
            assert any(" ".join("01234567"[start:end]) in Drawn(case.lines[side].html).under(label) for case in cases)
    overlaps_no_miss = [
        span for span in predicted - gold if all(span.end <= a or b <= span.start for a, b, _ in gold - predicted)
    ]
    assert len(cases) == len(gold - predicted) + len(overlaps_no_miss)


def test_a_case_shows_the_original_text_around_the_error_and_where_it_is():
    text = "far " * 30 + "New\tYork  Times, " + "away " * 30
    (case,) = list_cases([evaluation(("fine", [], []), (text, [(30, 33, "org"), (30, 32, "city")], [(30, 33, "org")]))])
    gold, predicted = (Drawn(line.html) for line in case.lines)
    assert (case.heading, case.where, case.gold) == ("missed", "test.jsonl:2", "city")
    assert gold.text == predicted.text == "… " + "far " * 12 + "New\tYork  Times," + " away" * 11 + " …"
    assert (gold.under("city"), gold.under("org"), predicted.under("city")) == ("New\tYork", "", "")


def test_intents_have_their_errors_and_confusions():
    model = evaluation(*[("hi", [], [], "greet", "leave")] * 2, ("bye", [], [], "leave", "leave"))
    page = render_error_report("", model, [])
    assert re.search(r"between intents.*?<tr><td>greet</td><td>leave</td><td>2</td></tr>\s*</tbody>", page, re.DOTALL)
    assert "intent accuracy<b>33.3</b>" in page and page.count('data-kind="wrong intent"') == 2


def test_two_models_that_split_words_differently_meet_on_the_characters():
    text = "Wi-Fi in Rome or Oslo at noon"
    first = evaluation((text, [(0, 1, "a"), (2, 3, "b"), (4, 5, "b")], [(0, 1, "a"), (5, 7, "c")]))
    second = evaluation(
        (text, [(0, 3, "a"), (4, 5, "b"), (6, 7, "b")], [(0, 1, "a"), (4, 5, "b"), (8, 9, "c")]), split=r"\w+|-"
    )
    cases = list(list_cases([first, second]))
    assert [(case.outcome, *case.kinds) for case in cases] == [
        ("only A is right", "correct", "wrong boundary"),
        ("only B is right", "missed", "correct"),
        ("both are wrong", "missed", "missed"),
        ("both are wrong", "spurious", "spurious"),
    ]
    assert [Drawn(line.html).under("a") for line in cases[0].lines] == ["Wi-Fi", "Wi-Fi", "Wi"]
    assert "both are wrong<b>2</b>" in render_comparison("", ["one", "other"], first, second)
    with pytest.raises(SeqvatError, match="different labels"):
        compare(first, evaluation((text, [], [])))


def test_a_model_whose_wrong_span_covers_the_others_spurious_one_is_not_right_there():
    first, second = (
        evaluation(("9 numbers", [(0, 1, "a")], own)) for own in ([(0, 2, "a")], [(0, 1, "a"), (1, 2, "b")])
    )
    assert [case.outcome for case in list_cases([first, second])] == ["only B is right", "both are wrong"]


@pytest.mark.parametrize("seed", range(3))
def test_the_paired_test_agrees_with_trying_every_swap(seed):
    chance = np.random.default_rng(seed)
    wanted = chance.integers(1, 4, 9)
    correct = [chance.binomial(wanted, share) for share in (0.8, 0.5)]
    first, second = (np.stack([own, own + chance.integers(0, 2, 9), wanted], axis=1) for own in correct)

    def gap(swaps):
        one, other = (np.where(np.array(swaps)[:, None], *pair).sum(0) for pair in ((second, first), (first, second)))
        return abs(2 * one[0] / (one[1] + one[2]) - 2 * other[0] / (other[1] + other[2]))

    exact = np.mean([gap(swaps) >= gap([0] * 9) - 1e-9 for swaps in itertools.product((0, 1), repeat=9)])
    assert randomisation_p_value(first, second) == approx(exact, abs=0.015)


def test_pairing_finds_a_small_steady_lead():
    def right_in(count):
        return evaluation(*[("x", [(0, 1, "a")], [(0, 1, "a" if n < count else "b")]) for n in range(200)])

    lead = compare(right_in(110), right_in(100))[F1]
    assert lead.difference.value == approx(0.05) and 0.01 < lead.difference.low < lead.difference.high < 0.09
    assert lead.p_value == approx(2 / 2**10, abs=0.0015)
    assert "B is behind A by 5.0 (2." in compare(right_in(100), right_in(110))[F1].describe("B", "A")


def test_nothing_in_the_data_becomes_markup_and_the_page_fetches_nothing():
    nasty = '"><img/src=//x></script>'
    model = evaluation((nasty, [(0, 1, nasty)], [], nasty, nasty + "2"))
    page = render_comparison(nasty, [nasty, nasty], model, model)
    assert "img" not in Drawn(page).tags and page.count("</script>") == 1
    assert not re.search(r'(src|href)="(?!#|data:)|url\(|@import', page)


def test_evaluate_compares_two_models(cli, model, tmp_path):
    scores = json.loads(cli("evaluate", model, TEST, "--against", model, "--report", tmp_path / "both.html").stdout)
    assert scores["against"] == {F1: {"score": approx(scores[F1]), "difference": 0, "interval": [0, 0], "p-value": 1}}
    assert "only A is right<b>0</b>" in (tmp_path / "both.html").read_text(encoding="utf-8")


def test_equal_models_are_level():
    same = evaluation(("a b", [(0, 1, "x")], [(0, 1, "x")]), ("c d", [(0, 1, "x")], []))
    assert "In F1, A and B are level." in render_comparison("title", "ab", same, same)


@given(st.floats(0, 1) | st.integers(0, 100).map(lambda hundredths: hundredths / 100))
def test_a_shown_probability_passes_the_same_thresholds_as_the_true_one(probability):
    shown = float(shown_probability(probability))
    assert [shown >= step / 100 for step in range(101)] == [probability >= step / 100 for step in range(101)]


@pytest.fixture(scope="module")
def firms():
    return seqvat.load(FIXTURES / "format_3/folders/relations.tar.gz")


def mislabelled():
    """Records of which the model gets a span's type wrong, a span's ends, a relation, or nothing."""
    records = workplaces.records(40, seed=9)
    for record in records[:10]:
        record["spans"][0]["label"] = "ORG"
    for record in records[10:20]:
        record["spans"][1]["end"] -= 1
    for record in records[20:30]:
        record["relations"] = [{"head": 1, "tail": 0, "label": "founded"}]
    return records


def test_each_line_of_a_relations_error_shows_only_spans_that_its_side_has(firms):
    kinds = set()
    for record in mislabelled():
        sides = (record["spans"], firms.predict(record["text"])["spans"])
        for case in list_cases([evaluate(firms, [record])]):
            kinds.add(case.heading)
            for line, spans in zip(case.lines, sides, strict=True):
                drawn = re.findall(r'<mark [^>]*data-label="(\w+)"[^>]*>([^<]*)', line.html)
                assert sorted(drawn) == sorted((x["label"], record["text"][x["start"] : x["end"]]) for x in spans)
    assert kinds >= {"relation lost with its span", "relation of a wrong span", "missed relation", "spurious relation"}


def test_the_report_has_the_jsons_scores_by_relation_and_explains_each_kind(firms):
    scored = evaluate(firms, mislabelled())
    page, metrics = render_error_report("", scored, []), scored.metrics()
    table = page.partition("Scores by relation")[2].partition("</table>")[0]
    rows = re.findall(r"<td>(\S+?)</td><td>\d+</td><td>(.*?)</td><td>\S+ to \S+?</td><td>(.*?)</td><td>(.*?)<", table)
    assert {name for name, *_ in rows} == {"(all)", "works_for", "founded", "manages"}
    for name, *shown in rows:
        suffix = "" if name == "(all)" else f"-{name}"
        assert shown == [f"{100 * metrics[f'relation-{key}{suffix}']:.1f}" for key in ("f1", "precision", "recall")]
    meanings = dict(re.findall(r"<dt>([\w ]+):</dt> <dd>(.*?)</dd>", page))
    assert meanings.keys() == {case.heading for case in list_cases([scored])}
    assert len(set(meanings.values())) == len(meanings)
    assert re.search(
        r"F1 by relation.*?founded</td><td>\d+</td><td>[\d.]+ \(", render_comparison("", "ab", scored, scored), re.S
    )


def test_an_error_is_placed_where_a_person_can_find_it(firms, write, tmp_path):
    def places(path):
        return [case.where for case in list_cases([evaluate(firms, path)])]

    right = {"text": "Ada left.", "label": [[0, 3, "PER"]]}
    wrong = {"text": "Ada left.", "label": [[0, 3, "ORG"]]}
    assert places(write(json.dumps([right, right, wrong]), "a.json")) == ["a.json, record 3"]
    assert places(write(f"{json.dumps(right)}\n\n{json.dumps(wrong)}\n", "b.jsonl")) == ["b.jsonl:3"]
    write("Bo manages Eka.\nAda manages Gus.\n", "brat/c.txt")
    write("T1\tPER 0 2\tBo\nT2\tPER 11 14\tEka\nT3\tORG 16 19\tAda\nT4\tPER 28 31\tGus\n", "brat/c.ann")
    assert places(tmp_path / "brat")[0] == "c.txt · c.ann, characters 16 to 19"
