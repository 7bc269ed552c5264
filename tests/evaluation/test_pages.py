import re

import numpy as np
import pytest
import torch
from pytest import approx

from seqvat.data.sentence import Sentence, Source
from seqvat.data.spans import Span
from seqvat.evaluation.matching import match_spans
from seqvat.evaluation.scoring import Evaluation
from seqvat.evaluation.statistics import bootstrap_f1
from seqvat.inference.readings import Reading, expected_calibration_error
from seqvat.reports.error_report import render_error_report
from seqvat.reports.heat_maps import draw_heat_maps
from seqvat.testing import tiny_tagger


def test_each_kind_of_error_is_told_apart():
    gold = {Span(0, 1, "a"), Span(1, 2, "a"), Span(2, 4, "a"), Span(4, 6, "a"), Span(7, 8, "a")}
    found = [Span(0, 1, "a"), Span(1, 2, "b"), Span(2, 3, "a"), Span(5, 6, "b"), Span(6, 7, "a")]
    matches = match_spans([(gold, set(found))], [Reading(spans=dict.fromkeys(found, 1.0))])
    assert [match.kind for match in matches] == [
        "correct",
        "wrong type",
        "wrong boundary",
        "wrong type and boundary",
        "spurious",
        "missed",
    ]


def test_the_bootstrap_interval_is_the_binomial_one_for_one_span_a_sentence():
    counts = np.array([[[n < 200, 1, 1]] for n in range(400)])
    assert bootstrap_f1(counts)[:, 0] == approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.01)


def test_expected_calibration_error():
    assert expected_calibration_error([0.9, 1.0, 0.2, 0.2], [True, True, True, False]) == approx((0.05 + 0.3) / 2)


@pytest.mark.parametrize("which", ["model", "plain_model"])
def test_the_error_report_agrees_with_evaluate_and_escapes_text(cli, request, which, write, tmp_path):
    data = write("<i>\tO\nboil\tB-food\neggs\tB-dish\n\nhow\tO\ndo\tO\nI\tO\nfry\tB-method\nrice\tB-food\n")
    result = cli("evaluate", request.getfixturevalue(which), data, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    score = float(
        re.search(
            r'"(?:f1-measure-overall)": ([\d.]+)' if which == "model" else r'"accuracy": ([\d.]+)', result.stdout
        )[1]
    )
    assert re.search(rf"<td>\(all\)</td><td>\d+</td><td>{100 * score:.1f}</td>", page)
    assert "&lt;i&gt;" in page and "<i>" not in page


def test_inspect_draws_each_distance_and_the_chosen_slice():
    tagger = tiny_tagger(
        {"model.decoder": {"type": "energy", "terms": {"skip": {"type": "skip_chain", "order": 2}, "runs": "vkp"}}}
    )
    images = {
        axes.get_title(): axes.images[0].get_array() for axes in draw_heat_maps(tagger, "I-food").axes if axes.images
    }
    assert list(images) == ["runs: after I-food", "skip: distance 1", "skip: distance 2"]
    torch.testing.assert_close(
        torch.tensor(images["runs: after I-food"].data), tagger.decoder.energy.terms["runs"].weight.view(6, 6, 5)[2, :5]
    )


@pytest.mark.parametrize(("name", "start"), [("maps.png", b"\x89PNG"), ("maps.html", b"<!doctype")])
def test_inspect_writes_an_image_or_a_page(cli, model, tmp_path, name, start):
    cli("inspect", model, "--output-file", tmp_path / name)
    assert (tmp_path / name).read_bytes().lstrip().startswith(start)


def test_inspect_says_when_after_changes_nothing(cli, model, tmp_path):
    assert "--after changes nothing" in cli("inspect", model, "--after", "O", "--output-file", tmp_path / "a").stderr


def test_the_report_quotes_the_original_text_and_a_tiny_file_draws_a_caution(cli, model, write, tmp_path):
    data = write('{"id": "doc-7", "text": "how  do I boil eggs, then?", "label": [[15, 19, "dish"]]}\n', "a.jsonl")
    assert "a.jsonl: " in cli("evaluate", model, data, "--report", tmp_path / "page").stderr.splitlines()[-2]
    page = (tmp_path / "page").read_text()
    assert re.search(r'doc-7 · a.jsonl:1.*how  do I boil <mark [^>]*data-label="dish">eggs</mark>, then\?</dd>', page)


def test_the_interval_resamples_whole_documents(model):
    def low_end(document):
        records = [Sentence(["a"], ["B-food"], source=Source(document=document(n))) for n in range(400)]
        right, wrong = Reading(["B-food"], {Span(0, 1, "food"): 1.0}), Reading(["B-x"], {Span(0, 1, "x"): 1.0})
        page = render_error_report("", Evaluation(records, [right] * 200 + [wrong] * 200, True), [])
        return float(re.search(r"\(all\).*?<td>([\d.]+) to", page)[1])

    assert low_end(lambda _: None) == approx(45, abs=1.5)
    assert low_end(lambda n: str(n // 40)) == approx(20, abs=1)  # the 2.5% point of ten fair coins is two heads
