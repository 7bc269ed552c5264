"""The pages in Chromium, wide and at a phone's width. These are skipped where `chromium` is not installed."""

import json
import os
import shutil
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

import seqvat
from seqvat.serving.server import create_app
from tests import workplaces

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic".split()
TEXT = "Ada works for Quill Mills."

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as which it cannot start its sandbox
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not is_root)


@pytest.fixture(params=[(1200, "light"), (360, "dark")], ids=["wide and light", "phone and dark"])
def page(request, browser):
    width, theme = request.param
    opened, problems = browser.new_page(viewport={"width": width, "height": 700}, color_scheme=theme), []
    opened.on("pageerror", problems.append)
    yield opened
    assert not problems
    assert opened.evaluate("document.documentElement.scrollWidth") <= width
    assert (style(opened, "body", "backgroundColor") == "rgb(255, 255, 255)") == (theme == "light")
    opened.close()


def style(page, selector, name, part=None):
    return page.locator(selector).first.evaluate(
        "(node, [name, part]) => getComputedStyle(node, part)[name]", [name, part]
    )


@pytest.fixture
def documents(cli, relation_model, write, tmp_path):
    texts = [{"id": f"d {n}", "text": "Gus reports to Eka. " * 30} for n in range(60)] + [
        {"id": "<last>", "text": TEXT}
    ]
    cli(
        "predict",
        relation_model,
        write("\n".join(map(json.dumps, texts))),
        "--output-format",
        "html",
        "--output-file",
        tmp_path / "a.html",
    )
    return (tmp_path / "a.html").as_uri()


def test_the_page_of_documents(page, documents):
    page.goto(documents)
    last = page.locator("section").last
    page.get_by_text("Index").click()
    page.locator("#index").get_by_text("<last>").click()
    page.reload()
    expect(last).to_be_in_viewport()
    page.get_by_label("Search").fill("QUILL")
    expect(page.locator("#count")).to_have_text("1 of 61 documents")
    assert "works_for" in style(page, "section:last-of-type .relation", "content", "::after")
    assert (style(page, "section:last-of-type mark", "content", "::before") != "none") == (
        page.viewport_size["width"] < 400
    )
    page.locator("#legend").get_by_text("ORG").click()
    expect(last.locator("mark:not(.off)")).to_have_text(["Ada"])
    page.locator("#legend").get_by_text("ORG").click()
    least = min(float(mark.get_attribute("data-probability")) for mark in last.locator("mark").all())
    last.locator("mark").last.evaluate("mark => mark.dataset.probability = 0.3")
    page.locator("#slider").fill(str(min(least, 0.5)))
    expect(last.locator("mark:not(.off)")).to_have_text(["Ada"])


def test_the_error_report(page, cli, relation_model, write, tmp_path, documents):
    records = workplaces.records(20, seed=9)
    for record in records[:7]:
        record["spans"][0]["label"] = "ORG"
    records[7]["spans"], records[7]["relations"] = [], []
    cli("evaluate", relation_model, write("\n".join(map(json.dumps, records))), "--report", tmp_path / "errors.html")
    page.goto((tmp_path / "errors.html").as_uri())
    page.locator(".confusions tbody tr").first.click()
    expect(page.locator("#cases > li")).to_have_count(7)
    expect(page.get_by_label("Gold type")).to_have_value("ORG")
    options = page.get_by_label("Kind of error").locator("option").all_text_contents()
    assert [option for option in options[1:] if "(0)" not in option] == ["wrong type (7)"]
    colour = style(page, "#cases mark[data-label=PER]:not(.faint)", "backgroundColor")
    page.goto(documents)
    assert style(page, "section mark[data-label=PER]", "backgroundColor") == colour
    page.go_back()
    expect(page.locator("#cases > li")).to_have_count(7)


def test_the_served_page(page, relation_model, model):
    state = SimpleNamespace(client=TestClient(create_app(seqvat.load(relation_model))))

    def answer(route):  # in the place of a socket
        if not state.client:
            return route.abort()
        request = route.request
        reply = state.client.request(request.method, urlsplit(request.url).path, content=request.post_data)
        return route.fulfill(status=reply.status_code, headers=dict(reply.headers), body=reply.content)

    page.route("**/*", answer)
    page.goto("http://localhost/#text=" + quote("🍳 <img src=x>\n\n" + TEXT))
    alternatives = seqvat.load(relation_model).predict("🍳 <img src=x>\n\n" + TEXT, top_k=5)["alternatives"]
    expect(page.locator("#readings tr")).to_have_count(len(alternatives))
    expect(page.locator("#readings tr").nth(1)).to_be_visible()
    assert page.locator("#best").text_content() == "🍳 <img src=x>\n\n" + TEXT
    expect(page.locator("#best [data-label=ORG]").last).to_have_text("Quill Mills")
    expect(page.locator("#best .relation").last).to_have_attribute("data-tail", "Quill Mills")
    state.client = None
    page.locator("#text").fill("mine")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")

    with_intents = seqvat.load(model)
    with_intents.example = "boil two eggs"
    state.client = TestClient(create_app(with_intents))
    page.locator("#text").fill("my own")
    expect(page.locator("#labels [data-label=food]")).to_be_visible()
    expect(page.locator("#labels [data-label=PER]")).to_have_count(0)
    page.locator("#example").click()
    expect(page.locator("#best [data-label=food]")).to_have_text("eggs")
    page.keyboard.press("ControlOrMeta+z")
    expect(page.locator("#text")).to_have_value("my own")
