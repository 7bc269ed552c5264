"""The page of `seqvat label` in Chromium. These are skipped where `chromium` is not installed."""

import asyncio
import json
import os
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from seqvat.serving.running import bind, run_server
from tests.errands import QUICK, desk, gold_spans, triples
from tests.test_pages_in_a_browser import CHROMIUM, OFFLINE

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]

MARKS = (
    """() => Array.from(document.querySelectorAll("#text mark"), (mark) => [mark.textContent, mark.dataset.label])"""
)
MIDDLE_OF = """(part) => {
  const nodes = Array.from(document.querySelectorAll("#text span"), (span) => span.firstChild);
  const node = nodes.find((each) => each.data.includes(part));
  const range = new Range();
  range.setStart(node, node.data.indexOf(part));
  range.setEnd(node, node.data.indexOf(part) + part.length);
  const { x, y, width, height } = range.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as which it cannot start its sandbox
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not is_root)


class Person:
    """Works at the page, and waits for it after each key."""

    def __init__(self, page, at, folder):
        self.page, self.at, self.folder = page, at, folder

    def wait(self):
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def click(self, name):
        self.page.get_by_role("button", name=name).click()
        self.wait()

    def middle_of(self, part):
        return self.page.evaluate(MIDDLE_OF, part)

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    @property
    def text(self):
        return self.page.locator("#text").text_content()

    @property
    def marks(self):
        return [tuple(each) for each in self.page.evaluate(MARKS)]

    @property
    def records(self):
        return [json.loads(line) for line in (self.folder / "labels.jsonl").read_text("utf-8").splitlines()]

    @property
    def saved(self):
        return [
            [(each["text"][start:end], label) for start, end, label in triples(each["spans"])] for each in self.records
        ]


@pytest.fixture
def sit_down(browser, tmp_path):
    problems = []
    with ExitStack() as stack:

        def open_page(raw=None, *, window=None, **settings):
            at = stack.enter_context(desk(tmp_path, raw, **settings))
            listener, stopped = bind("127.0.0.1", 0), threading.Event()
            listener.listen()
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            arguments = (at.client.app, listener, lambda: asyncio.to_thread(stopped.wait))
            server = threading.Thread(target=run_server, args=arguments)
            server.start()
            stack.callback(server.join)
            stack.callback(stopped.set)
            page = stack.enter_context(browser.new_page(**window or {}))
            page.on("pageerror", lambda error: problems.append(error))
            page.goto(address)
            person = Person(page, at, tmp_path)
            person.wait()
            return person

        yield open_page
    assert not problems


def test_labelling_by_keyboard_counts_characters_and_keeps_text_as_text(sit_down):
    text = "😀 Ada Lee left Tolanese <b>hills</b>"
    ann = sit_down([text])
    assert ann.text == text
    ann.press("ArrowRight", "ArrowRight", "Shift+ArrowRight", "2")
    assert ann.marks == [("Ada Lee", "city")]
    ann.press("p", "e", "Enter", "ArrowRight", "ArrowRight", "2", *["Alt+Shift+ArrowLeft"] * 3)
    assert ann.marks == [("Ada Lee", "person"), ("Tolan", "city")]
    ann.press("Control+Shift+ArrowLeft")
    assert ann.marks[1] == ("left Tolan", "city")
    ann.press("Backspace")
    assert len(ann.marks) == 1
    ann.press("Control+z", "Control+z", "Enter")
    assert ann.saved == [[("Ada Lee", "person"), ("Tolan", "city")]]
    expect(ann.page.locator("#note")).to_have_text("No text is left to label.")


def test_labelling_by_mouse_snaps_to_words_unless_alt_is_held(sit_down):
    ann = sit_down(["😀 Ada Lee Junior left Tolanese hills"])
    ann.drag(ann.middle_of("da"), ann.middle_of("Le"))
    assert ann.marks == [("Ada Lee", "person")]
    handle = ann.page.locator("[data-edge=end]").evaluate("(handle) => handle.getBoundingClientRect().toJSON()")
    ann.drag((handle["x"] + 2, handle["y"] + 10), ann.middle_of("Junior"))
    ann.page.mouse.click(*ann.middle_of("hills"))
    ann.click("city")
    assert ann.marks == [("Ada Lee Junior", "person"), ("hills", "city")]
    ann.click("Remove")
    ann.page.keyboard.down("Alt")
    ann.drag(ann.middle_of("T"), ann.middle_of("ane"))
    ann.page.keyboard.up("Alt")
    ann.click("Accept")
    assert ann.saved == [[("Ada Lee Junior", "person"), ("Tolan", "city")]]


def test_right_to_left_text_on_a_phone_in_the_dark(sit_down):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark", "has_touch": True}
    ann = sit_down(["سافرت ليلى إلى مدينة النخيل " + "ط" * 80], window=phone)
    assert ann.middle_of("سافرت")[0] > ann.middle_of("ليلى")[0]
    ann.page.touchscreen.tap(*ann.middle_of("ليلى"))
    ann.press("ArrowLeft", "ArrowLeft", "Shift+ArrowLeft", "2")
    assert ann.page.evaluate("document.documentElement.scrollWidth") <= 360
    assert ann.page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    ann.click("Accept")
    assert ann.saved == [[("ليلى", "person"), ("مدينة النخيل", "city")]]


def test_skip_undo_and_changing_an_earlier_answer(sit_down):
    ann = sit_down()
    first = ann.text
    ann.press("ArrowRight", "1", "Enter")
    skipped = ann.text
    ann.press("-")
    assert len(ann.saved) == 1
    ann.page.reload()
    ann.wait()
    ann.press("Control+z")
    assert ann.text == skipped
    ann.press("Control+z")
    assert (ann.text, ann.marks, ann.saved) == (first, [(first.split()[0], "person")], [])
    ann.press("Enter", "ArrowLeft", "2")
    unsaved = ann.marks
    ann.press("/")
    ann.page.keyboard.type(first)
    expect(ann.page.locator("#results button")).to_have_count(1)
    ann.press("Enter", "ArrowRight", "2", "Enter")
    assert ann.saved == [[(first.split()[0], "city")]]
    assert (ann.text, ann.marks) == (skipped, unsaved)


def test_a_failed_save_shows_and_can_be_tried_again(sit_down):
    ann = sit_down()
    text = ann.text
    ann.page.route("**/label/answer", lambda route: route.abort())
    ann.press("ArrowRight", "1", "Enter")
    expect(ann.page.locator("#failure")).to_contain_text("Not saved")
    assert (ann.text, len(ann.marks), ann.saved) == (text, 1, [])
    ann.page.unroute("**/label/answer")
    ann.click("Try again")
    expect(ann.page.locator("#failure")).to_be_hidden()
    assert ann.saved == [[(text.split()[0], "person")]]


def test_a_token_a_name_an_intent_and_a_new_type(sit_down):
    ann = sit_down(["call Ada"], schema={"types": ["person"], "intents": ["send", "meet"]}, token="secret")
    ann.page.get_by_label("Your name").fill("Zoë")
    ann.page.get_by_label("The server's token").fill("secret")
    ann.press("Enter", "m", "Enter", "ArrowRight")
    ann.click("Add a type")
    ann.page.keyboard.type("<i>verb")
    ann.press("Enter")
    expect(ann.page.locator("#types")).to_contain_text("<i>verb")
    ann.press("Enter")
    (record,) = ann.records
    assert (record["by"], record["intent"], record["types"]) == ("Zoë", "meet", ["person", "<i>verb"])
    assert ann.saved == [[("call", "<i>verb")]]


def test_a_new_model_leaves_the_screen_alone_and_gives_a_score_alternatives_and_doubts(sit_down):
    ann = sit_down(config=QUICK)
    wrong = next(each for each in ann.at.answer(60, "bo") if not each["random"])
    spans = [span | {"label": "person"} for span in gold_spans(wrong["text"])]
    ann.at.post("answer", id=wrong["id"], by="bo", spans=spans)
    before = ann.text, ann.marks
    ann.at.learn()
    expect(ann.page.locator("#interval")).to_contain_text("on 20 random texts")
    assert (ann.text, ann.marks) == before
    ann.press("ArrowDown")
    best = ann.marks
    ann.press("ArrowDown")
    assert len({str(marks) for marks in (before[1], best, ann.marks)}) == 3
    ann.press("ArrowUp")
    assert ann.marks == best

    ann.click("Finish…")
    with ann.page.expect_response("**/label/doubts"):
        ann.click("Find doubtful answers")
    ann.at.learn()
    ann.click("Review")
    assert ann.text == wrong["text"]
    ann.press("ArrowDown", "Enter")
    (record,) = (each for each in ann.records if each["id"] == wrong["id"])
    assert triples(record["spans"]) == triples(gold_spans(wrong["text"]))
