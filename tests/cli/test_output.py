"""No command loses a file, whatever it is told to write to and however it ends."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from seqvat.common.atomic import replacing, replacing_in, writing_to
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.output import output
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

WRITE = "import sys, pathlib; from seqvat.cli.output import output\nwith output(pathlib.Path(sys.argv[1])) as write:"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("target", ["texts/a.txt", "./texts/../texts/a.txt", "soft", "hard", "linked/a.txt"])
@pytest.mark.parametrize("named", ["texts/a.txt", "texts", "linked", "t*/*.txt", "soft"])
def test_an_input_is_known_under_any_name(here, write, target, named):
    write("mine", "texts/a.txt")
    os.symlink("texts/a.txt", "soft")
    os.link("texts/a.txt", "hard")
    os.symlink("texts", "linked")
    with pytest.raises(SeqvatError, match="is an input of this command"), output(Path(target), inputs=[named]):
        pass
    assert Path(target).read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        "predict run a.txt --output-file a.txt",
        "predict run a.txt --output-file run/model.tar.gz",
        "predict export a.txt --output-file export/model.onnx",
        "predict run a.txt --include-package plugin.py --output-file plugin.py",
        "predict renamed a.txt --output-file renamed",
        "evaluate run gold.conll --report gold.conll",
        "evaluate run gold.conll --report new.html --predictions-output-file gold.conll",
        "select run a.txt -n 1 -f --output-file a.txt",
        "select run gold.conll -n 1 -f --exclude a.txt --output-file a.txt",
    ],
)
def test_no_command_writes_over_its_input_or_a_model(cli, model, here, write, command):
    shutil.copytree(model, "run")
    shutil.copy(model / "model.tar.gz", "renamed")
    shutil.copytree(FIXTURES / "format_1/export", "export")
    for name in ("a.txt", "plugin.py"):
        write("eggs\n", name)
    write("boil\tO\neggs\tB-food\n", "gold.conll")
    before = snapshot(here)
    assert "so it is left as it is" in cli(*command.split(), fails=True).stderr
    assert snapshot(here) == before


def test_a_runs_folder_still_takes_the_users_own_output(cli, model, here):
    shutil.copytree(model, "run")
    for text in ("eggs", "rice"):
        cli("predict", "run", "-", "--output-file", "run/tagged.jsonl", input=text)
        assert text in Path("run/tagged.jsonl").read_text()


def test_a_second_job_is_refused_and_the_first_is_whole(here):
    with output(Path("o")) as write:
        write("first")
        with pytest.raises(SeqvatError, match="another job is writing o"), output(Path("o")):
            pass
    assert snapshot(here) == {here / "o": b"first"}


def test_the_mode_and_a_link_stay(here, write):
    os.chmod(write("old", "real"), 0o600)
    os.symlink("real", "link")
    with output(Path("link")) as write:
        write("new")
        assert {path.stat().st_mode & 0o777 for path in here.glob(".*.partial")} == {0o600}
    assert (Path("real").read_text(), os.stat("real").st_mode & 0o777, os.path.islink("link")) == ("new", 0o600, True)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_stream_that_the_shell_points_at_a_file_is_added_to(write, stream):
    log = Path(write("earlier\n"))
    with log.open("ab") as file:
        subprocess.run([sys.executable, "-c", WRITE + " write('new')", f"/dev/{stream}"], check=True, **{stream: file})
    assert log.read_text() == "earlier\nnew"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_file_and_nothing_for_long(write, tmp_path, number):
    path = Path(write("old"))
    script = WRITE + " write('new'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.send_signal(number)
        assert job.wait() == -number
    assert path.read_text() == "old"
    with output(path) as write:  # the next job clears up
        write("old")
    assert snapshot(tmp_path) == {path: b"old"}


def test_what_was_finished_before_a_bad_record_is_kept_under_a_free_name(here, write):
    write("old", "o.csv")
    for kept in ("o.unfinished.csv", "o.unfinished-2.csv"):
        with pytest.raises(DataError, match=f"is in {kept}"), output(Path("o.csv"), keep_unfinished=True) as write:
            write(kept)
            raise DataError("a:2", "bad")
    assert {path.name: content for path, content in snapshot(here).items()} == {
        "o.csv": b"old",
        "o.unfinished.csv": b"o.unfinished.csv",
        "o.unfinished-2.csv": b"o.unfinished-2.csv",
    }


@pytest.mark.parametrize("writing", [replacing, replacing_in, lambda _: writing_to(tempfile.gettempdir())])
def test_a_full_disk_is_named_and_nothing_is_left(tmp_path, writing):
    with pytest.raises(OSError, match=r"No space left on device: '[^']*'$") as caught, writing(tmp_path / "new"):
        raise OSError(errno.ENOSPC, "No space left on device")
    is_output = writing in (replacing, replacing_in)
    assert caught.value.filename == (str(tmp_path / "new") if is_output else tempfile.gettempdir())
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("redirect", "message"), [(">&-", "standard output is closed"), (">/dev/full", "standard output: No space left")]
)
def test_a_stdout_that_takes_nothing_is_one_message(redirect, message):
    if "full" in redirect and not os.path.exists("/dev/full"):
        pytest.skip("no /dev/full here")
    line = f"echo a O O | '{sys.executable}' -m seqvat score - {redirect}"
    result = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1) and message in result.stderr
