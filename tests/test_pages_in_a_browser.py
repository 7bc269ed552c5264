"""The pages in Chromium, wide and at a phone's width. These are skipped where `chromium` is not installed."""

import json
import os
import random
import shutil
from collections import Counter
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

import seqvat
from seqvat.api.prediction_formats import output_format_of
from seqvat.evaluation.scoring import evaluate
from seqvat.reports.error_report import render_comparison, render_error_report
from seqvat.serving.server import create_app
from tests import workplaces
from tests.paths import FIXTURES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic".split()
TEXT = "Ada works for Quill Mills."
NAMESAKES = "Ada works for Tolan.\n\nBo walked past Tolan.\n\nGus works for Tolan."

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]

# What a reader sees of each document: the marks that have a colour, and the relations that take up room.
SEEN = """() => Array.from(document.querySelectorAll("section:not([hidden])"), (section) => {
  const marks = Array.from(section.querySelectorAll("mark"));
  const coloured = marks.filter((mark) => getComputedStyle(mark).backgroundColor !== "rgba(0, 0, 0, 0)");
  const relations = Array.from(section.querySelectorAll(".relation")).filter((each) => each.getClientRects().length);
  const textOf = (index) => marks.find((mark) => mark.dataset.span === index).textContent;
  return {
    spans: coloured.map((mark) => [mark.dataset.label, mark.textContent]),
    relations: relations.map(({ dataset }) => [textOf(dataset.headSpan), dataset.label, textOf(dataset.tailSpan)]),
  };
})"""
LEGEND = """() => Object.fromEntries(Array.from(document.querySelectorAll("#legend mark"), (mark) =>
  [mark.firstChild.data.replace("→", "").trim(), Number(mark.lastChild.textContent)]))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as which it cannot start its sandbox
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not is_root)


@pytest.fixture(scope="module", params=[(1280, "light"), (360, "dark")], ids=["wide and light", "phone and dark"])
def tab(request, browser):
    width, theme = request.param
    opened = browser.new_page(viewport={"width": width, "height": 700}, color_scheme=theme)
    opened.add_init_script("delete Map.groupBy; delete Object.groupBy")  # as in Safari before 17.4
    yield opened, theme
    opened.close()


@pytest.fixture
def page(tab):
    opened, theme = tab
    problems = []
    opened.on("pageerror", lambda error: problems.append(error))
    yield opened
    opened.unroute("**/*")
    assert not problems
    assert opened.evaluate("document.documentElement.scrollWidth") <= opened.viewport_size["width"]
    assert (style(opened, "body", "backgroundColor") == "rgb(255, 255, 255)") == (theme == "light")


@pytest.fixture(scope="module")
def firms():
    return seqvat.load(FIXTURES / "format_3/folders/relations.tar.gz")


@pytest.fixture
def show(page, firms, tmp_path):
    """Opens the page of some predictions from a file."""

    def open_page(predictions):
        layout = output_format_of("html", firms, title="Documents")
        records = [(each.get("id", number), each) for number, each in enumerate(predictions)]
        (tmp_path / "a.html").write_text(layout.head + layout.lay_out(records) + layout.foot, encoding="utf-8")
        page.goto((tmp_path / "a.html").as_uri())

    return open_page


def style(page, selector, name, part=None):
    return page.locator(selector).first.evaluate(
        "(node, [name, part]) => getComputedStyle(node, part)[name]", [name, part]
    )


def made_up(text, spans=(), **fields):
    """A prediction with these spans, each a start, an end, a label and a probability."""
    listed = [dict(zip(("start", "end", "label", "probability"), span, strict=True)) for span in spans]
    return {"text": text, "words": text.split(), "spans": listed, **fields}


def as_seen(predictions, hidden=()):
    seen = []
    for prediction in predictions:
        spans, relations = prediction["spans"], []
        for relation in prediction["relations"]:
            head, tail = spans[relation["head"]], spans[relation["tail"]]
            if {head["label"], relation["label"], tail["label"]}.isdisjoint(hidden):
                relations.append([head["text"], relation["label"], tail["text"]])
        kept = [[span["label"], span["text"]] for span in spans if span["label"] not in hidden]
        seen.append({"spans": kept, "relations": relations})
    return seen


def counts_of(seen):
    spans = Counter(label for each in seen for label, _ in each["spans"])
    return spans + Counter(label for each in seen for _, label, _ in each["relations"])


def assert_points_to_the_last_namesake(page, text):
    """`text` is the element that has NAMESAKES."""
    relation, tail = text.locator(".relation").last, text.locator("mark[data-label=ORG]").nth(2)
    numbers = [each.locator(".number") for each in (relation, tail)]
    assert [each.evaluate("node => getComputedStyle(node, '::before').content") for each in numbers] == ['"2"', '"2"']
    relation.click()
    expect(tail).to_be_in_viewport()
    outlined = (
        "marks => marks.filter((mark) => getComputedStyle(mark).outlineStyle === 'solid').map((m) => m.dataset.span)"
    )
    assert text.locator("mark").evaluate_all(outlined) == ["4", "5"]


def test_the_page_equals_the_json_at_every_position_of_the_slider(page, show, firms):
    chance, words = random.Random(0), "Ada Bo Zed Tolan Mills Quill Press works for hired founded manages to".split()
    texts = [TEXT, *(" ".join(chance.choices(words, k=6)) for _ in range(12))]
    queries = [firms.prepare(text) for text in texts]
    readings = firms.read([query.sentences[0] for query in queries])
    show(firms.predict_batch(texts))
    at_each_position = f"""() => Array.from({{ length: 101 }}, (_, position) => {{
      const slider = document.getElementById("slider");
      slider.value = position / 100;
      slider.dispatchEvent(new Event("input", {{ bubbles: true }}));
      return [({SEEN})(), ({LEGEND})()];
    }})"""
    totals = set()
    for position, (seen, legend) in enumerate(page.evaluate(at_each_position)):
        least = position / 100
        expected = as_seen(firms.describe(*each, min_probability=least) for each in zip(queries, readings, strict=True))
        assert seen == expected, least
        assert +Counter(legend) == counts_of(expected), least
        totals.add(counts_of(expected).total())
    assert len(totals) > 5


def test_the_slider_takes_a_label_away_as_min_probability_does(page, show):
    show([made_up("hello", [(0, 5, "x", 0.29)], labels={"intent": {"label": "greet", "probability": 0.2999}})])
    assert page.locator(".seqvat-text > *").last.get_attribute("data-label") == "x"  # the intent comes first
    for least, intent, spans in (("0.29", "greet", 1), ("0.3", "(none)", 0), ("0", "greet", 1)):
        page.locator("#slider").fill(least)
        assert style(page, ".badge", "content", "::after") == f'"intent: {intent}"'
        assert len(page.evaluate(SEEN)[0]["spans"]) == spans


def test_a_hidden_type_takes_its_relations_with_it_and_the_legend_follows_the_search(page, show, firms):
    predictions = firms.predict_batch([TEXT, "Gus reports to Eka.", NAMESAKES])
    show(predictions)
    page.locator("#legend").get_by_text("ORG").click()
    assert page.evaluate(SEEN) == as_seen(predictions, hidden={"ORG"})
    assert page.evaluate(LEGEND) == {"PER": 6, "ORG": 4, "manages": 1, "works_for": 0}
    expect(page.locator("mark[data-label=ORG] .number:visible")).to_have_count(0)
    page.locator("#legend").get_by_text("ORG").click()
    page.get_by_label("Search").fill("QUILL")
    assert +Counter(page.evaluate(LEGEND)) == counts_of(as_seen(predictions[:1]))
    expect(page.locator("#count")).to_have_text("1 of 3 documents")


def test_a_relation_points_to_its_span(page, show, firms):
    far = made_up("a " * 9000, [(0, 1, "x", 1), (17000, 17001, "x", 1)])
    show([firms.predict(NAMESAKES), far | {"relations": [{"label": "far", "head": 0, "tail": 1, "probability": 1}]}])
    assert_points_to_the_last_namesake(page, page.locator("section").first)
    page.locator("[data-label=far]").press("Enter")
    expect(page.locator("section mark.pointed-at").last).to_be_in_viewport()
    expect(page.locator("section mark").last).to_be_in_viewport()


def test_the_legend_shows_every_type_and_counts_a_crossing_span_once(page, show):
    spans = [(4 * n, 4 * n + 6, f"LONG_TYPE_{n}", 0.9) for n in range(16)]
    show([made_up("abc " * 17, spans)])
    assert page.evaluate(LEGEND) == {label: 1 for _, _, label, _ in spans}
    assert page.locator("#legend").evaluate("legend => legend.scrollHeight <= legend.clientHeight")


def test_search_ignores_accents_shows_its_match_and_goes_back_to_the_top(page, show):
    text = "<b>🍳</b> Jose\u0301  Müller, Straße"
    spans = [(text.index("Mü"), text.index(","), "PER", 0.9)]
    show([made_up(text + " filler" * 150, spans, id=f"d {n}") for n in range(30)] + [made_up("end", id="<last>")])
    page.get_by_text("Index").click()
    page.locator("#index").get_by_text("<last>").click()
    page.reload()
    expect(page.locator("section").last).to_be_in_viewport()
    first = page.locator("section .seqvat-text").first
    for query, pieces in (("jose muller", ["Jose\u0301  ", "Müller"]), ("STRASSE", ["Straße"]), ("<b>", ["<b>"])):
        page.get_by_label("Search").fill(query)
        expect(page.locator("#count")).to_have_text("30 of 31 documents")
        assert first.locator(".found").all_text_contents() == pieces
        expect(first.locator(".found").first).to_be_in_viewport()
        assert first.text_content().startswith(text) and not first.locator("b").count()
    for number in range(3):
        page.get_by_label("Search").press("Enter")
        expect(page.locator("section").nth(number).locator(".found.current")).to_be_in_viewport()


@pytest.fixture(scope="module")
def reports(firms, tmp_path_factory):
    """The addresses of the report of one model and of two."""
    records = workplaces.records(60, seed=9)
    for record in records[:27]:
        record["spans"][0]["label"] = "ORG"
    records[27] = {"text": "Zoë saw that Ada works for Tolan.", "spans": [], "relations": []}
    evaluation, folder = evaluate(firms, records), tmp_path_factory.mktemp("reports")
    (folder / "one.html").write_text(render_error_report("One", evaluation, []), encoding="utf-8")
    (folder / "two.html").write_text(render_comparison("Two", "ab", evaluation, evaluation), encoding="utf-8")
    return (folder / "one.html").as_uri(), (folder / "two.html").as_uri()


def test_a_confusion_opens_as_many_errors_as_it_counts(page, reports, show, firms):
    page.goto(reports[0])
    for row in reversed(page.locator(".confusions tbody tr").all()):
        row.click()
        expect(page.locator("#cases > li")).to_have_count(int(row.locator("td").last.text_content()))
    expect(page.get_by_label("Gold type")).to_have_value("ORG")
    options = page.get_by_label("Kind of error").locator("option").all_text_contents()
    assert [option for option in options[1:] if "(0)" not in option] == ["wrong type (27)"]
    colour = style(page, "#cases mark[data-label=PER]:not(.faint)", "backgroundColor")
    show([firms.predict(TEXT)])
    assert style(page, "section mark[data-label=PER]", "backgroundColor") == colour
    page.go_back()
    expect(page.locator("#cases > li")).to_have_count(27)


def test_the_filters_of_the_report_fit_and_show_their_first_result(page, reports):
    page.goto(reports[1])
    is_cut = """(menu) => {
      const free = menu.cloneNode(true);
      free.style.cssText = "position: absolute; max-width: none";
      menu.after(free);
      const needed = free.offsetWidth;
      free.remove();
      return menu.offsetWidth < needed;
    }"""
    assert not any(menu.evaluate(is_cut) for menu in page.locator("#filters select").all())
    page.locator("#cases > li").last.scroll_into_view_if_needed()
    page.get_by_label("Kind of error").select_option("wrong type")
    expect(page.locator("#cases > li").first).to_be_in_viewport()
    page.get_by_label("Kind of error").select_option("")
    page.get_by_label("Search").fill("zoe saw")
    assert set(page.locator("#cases .found").evaluate_all("all => all.map((each) => each.textContent)")) >= {"Zoë"}


def serve(page, predictor):
    """Answers the page's requests in the place of a socket. Without a `client`, the server is down."""
    server = SimpleNamespace(client=TestClient(create_app(predictor)))

    def answer(route):
        if not server.client:
            return route.abort()
        request = route.request
        reply = server.client.request(request.method, urlsplit(request.url).path, content=request.post_data)
        return route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)

    page.goto("about:blank")
    page.route("**/*", answer)
    return server


def test_the_served_page(page, firms):
    server, text = serve(page, firms), "🍳 <img src=x>\n\n" + TEXT
    page.goto("http://localhost/#text=" + quote(text))
    expect(page.locator("#readings tr")).to_have_count(len(firms.predict(text, top_k=5)["alternatives"]))
    expect(page.locator("#readings tr").nth(1)).to_be_visible()
    assert page.locator("#best").text_content() == text
    expect(page.locator("#best [data-label=ORG]").last).to_have_text("Quill Mills")
    server.client = None
    page.locator("#text").fill("mine")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")

    with_intents = seqvat.load(FIXTURES / "format_2/heads.tar.gz")
    with_intents.example = json.loads((FIXTURES / "format_2/heads.json").read_bytes())[0]["text"]
    server.client = TestClient(create_app(with_intents))
    page.locator("#text").fill("my own")
    expect(page.locator("#labels mark")).to_have_count(len(with_intents.span_labels))
    expect(page.locator("#labels [data-label=ORG]")).to_have_count(0)
    page.locator("#example").click()
    expect(page.locator("#best")).to_have_text(with_intents.example)
    expect(page.locator("#intents b")).to_have_text(
        with_intents.predict(with_intents.example)["labels"]["intent"]["label"]
    )
    assert page.locator("#intents").bounding_box()["y"] < page.locator("#best").bounding_box()["y"]
    page.keyboard.press("ControlOrMeta+z")
    expect(page.locator("#text")).to_have_value("my own")


def test_the_served_page_has_its_marks_and_relations_after_back(page, firms):
    serve(page, firms)
    page.goto("http://localhost/")
    page.locator("#text").fill(NAMESAKES)
    expect(page.locator("#best mark")).to_have_count(6)
    page.goto("http://localhost/health")
    page.go_back()
    expect(page.locator("#text")).to_have_value(NAMESAKES)
    expect(page.locator("#best mark")).to_have_count(6)
    assert_points_to_the_last_namesake(page, page.locator("#best"))


def test_two_models_on_unlabelled_text(page, firms, write, tmp_path):
    changed = firms.extended(rules=write("label,phrase\nORG,Ada\n<i>verb,walked\n", "rules.csv"))
    texts = [TEXT, "Bo walked past Tolan.", "<script>alert(1)</script> Ada founded Tolan.", "Gus works for Tolan."]
    found = seqvat.compare(firms, changed, texts, report=tmp_path / "page.html")
    total = sum(change["count"] for part in ("spans", "relations") for change in found[part]["changes"])
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#count")).to_have_text(f"{total} of {total} examples")
    expect(page.locator("#cases")).to_contain_text("<script>alert(1)</script> Ada")

    page.locator(".confusions tr", has_text="<i>verb").click()
    expect(page.locator("#count")).to_have_text(f"1 of {total} examples")
    expect(page.locator("#cases header")).to_have_text("addedrecord 2")
    old, new = page.locator("#cases dd").all()
    expect(old.locator("mark")).to_have_count(0)
    expect(new.locator("mark")).to_have_text("walked")
