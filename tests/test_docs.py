import ast
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import partial
from unittest import mock
from xml.etree import ElementTree

import pytest

import seqvat
from seqvat import DatasetReader, Decoder, EnergyTerm, Head, Seq2SeqEncoder, TokenEmbedder, testing
from tests.paths import CONFIGS, RAW, ROOT, TEST, TRAIN

pytestmark = pytest.mark.slow

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*/*.md")), ROOT / "benchmarks/README.md"]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def follow(page, cli, steps=60):
    """Do what the page says, with short training, and without setting up the environment that this runs in."""
    names = {}
    for language, code in blocks(page):
        if language == "python":
            with mock.patch.object(seqvat, "fit", partial(seqvat.fit, overrides={"trainer.max_steps": 60})):
                exec(compile(ast.Interactive(ast.parse(code).body), page, "single"), names)  # values are shown
        if language != "sh":
            continue
        for line in code.replace("\\\n", "").splitlines():
            piped, _, command = line.rpartition(" | ")
            program, *arguments = shlex.split(command, comments=True)
            if program == "seqvat":
                shorter = ["-o", f"{{'trainer.max_steps': {steps}}}"] if arguments[0] in ("train", "teach") else []
                cli(*arguments, *shorter, input=shlex.split(piped)[-1] if piped else None)
            elif program not in ("make", "source"):
                subprocess.run(line.replace("python", sys.executable), shell=True, check=True)


def script(name):
    return runpy.run_path(str(ROOT / f"scripts/{name}.py"))


@pytest.mark.parametrize("name", ["commands.md", "components.md", "python.md"])
def test_the_reference_is_current(name):
    page = ROOT / "docs/reference" / name
    assert page.read_text(encoding="utf-8") == script("write_reference")["reference"](page), "run `make docs`"


def test_the_python_reference_describes_every_exported_name():
    page = script("write_reference")["reference"](ROOT / "docs/reference/python.md")
    described = re.findall(r"^### `(\w+)`\n\n(?:```.*\n.*\n```\n\n)?+(?![#-])", page, re.MULTILINE)
    assert set(described) == {*seqvat.__all__, *testing.__all__}, "give each a docstring"


def test_the_architecture_page_names_every_package_and_only_real_paths():
    page = (ROOT / "docs/developing/architecture.md").read_text(encoding="utf-8")
    assert [init for init in ROOT.glob("seqvat/*/__init__.py") if f"`{init.parent.name}`" not in page] == []
    paths = re.findall(r"`(\w+/[\w./]*)`", page)
    assert [path for path in paths if not any(ROOT.glob(f"seqvat/**/{path}")) and not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", re.sub("`[^`]*`", "", page.read_text(encoding="utf-8"))
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w/]+\.md)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert listed == {page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*/*.md")}


def test_the_plugin_page_runs_and_its_embedder_exports(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in (DatasetReader, Decoder, EnergyTerm, Head, Seq2SeqEncoder, TokenEmbedder):
        monkeypatch.setattr(kind, "_implementations", dict(kind._implementations))
    exec(
        "\n".join(code for language, code in blocks("docs/developing/plugins.md") if language == "python"),
        {"__name__": __name__},
    )
    assert "feed_forward" in Seq2SeqEncoder.list_available()

    (sweep,) = (code for language, code in blocks("docs/developing/plugins.md") if language == "jsonnet")
    (tmp_path / "pairs.jsonnet").write_text(sweep, encoding="utf-8")
    assert "6 runs" in cli("sweep", "pairs.jsonnet", "-s", "sweep", "--dry-run").output

    embedder = {"type": "word_list", "words": ["boil", "fry", "bake"]}
    seqvat.train(testing.tiny_config({"model.embedders": {"words": embedder, "characters": None}}), "run")
    cli("export", "run", "--onnx", "tagger")
    text = "how do I boil eggs"
    program = f"import json, tag; print(json.dumps(tag.load().predict({text!r}, top_k=1)))"
    output = subprocess.check_output([sys.executable, "-c", program], cwd="tagger", text=True)
    (exported,), (original,) = (
        each["alternatives"] for each in (json.loads(output), seqvat.load("run").predict(text, top_k=1))
    )
    assert exported["tags"] == original["tags"]
    assert exported["probability"] == pytest.approx(original["probability"], rel=1e-4, abs=0)


def test_the_tutorial_runs(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corrected.jsonl").symlink_to("to_label.jsonl")  # a reader who corrects nothing
    follow("docs/start/tutorial.md", cli)
    assert "method fry" in capsys.readouterr().out


def test_the_readme_runs(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(CONFIGS, "training_configs")
    for sample, name in ((TRAIN, "train.conll"), (TEST, "dev.conll"), (RAW, "raw.txt")):
        shutil.copy(sample, name)
    follow("README.md", cli)
    assert "[eggs](food)" in capsys.readouterr().out
    assert all(len(code.splitlines()) <= 5 for language, code in blocks("README.md") if language == "python")


def test_the_python_page_runs(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    follow("docs/start/notebooks.md", cli)
    assert "[eggs](food)" in capsys.readouterr().out
    assert "### On test data" in (tmp_path / "cooking-tagger/README.md").read_text(encoding="utf-8")


def test_the_readme_shows_what_a_model_predicts(model):
    (session,) = (code for language, code in blocks("README.md") if language == "console")
    shown = json.loads(session.partition("\n")[2])
    predicted = seqvat.load(model).predict(shown["text"])
    assert shown["tags"] == predicted["tags"]
    for shown_span, span in zip(shown["spans"], predicted["spans"], strict=True):
        assert (shown_span | {"probability": span["probability"]}).items() <= span.items()


def test_the_picture_keeps_text_as_text_and_in_order():
    prediction = {"text": "a <b> & c", "spans": [{"label": "x&y", "text": "<b>", "start": 2, "end": 5}]}
    picture = ElementTree.fromstring(script("draw_tagged_text")["draw"]([prediction]))
    assert [text.text for text in picture.findall(".//{*}text")] == ["a", "x&y", "<b>", "& c"]
