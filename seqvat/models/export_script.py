"""Tag with the model in this folder.

    from tag import load  # or, after `pip install FOLDER`, from FOLDER
    load().predict("boil two eggs")

or `python tag.py [FILE]`, which reads lines of text or JSON, and writes what `seqvat predict` does.
"""

import argparse
import json
import os
import sys
from importlib import import_module
from pathlib import Path

from seqvat.common.errors import SeqvatError
from seqvat.formats.files import open_bytes, suffix_of, unless_error
from seqvat.formats.queries import between_pauses, queries_or_errors
from seqvat.inference.export_engine import ExportEngine
from seqvat.redaction.redactor import RedactingPredictor

_TABLES_AND_DOCUMENTS = ".csv .tsv .xls .xlsx .parquet .pdf .doc .docx .rtf .htm .html .xml .eml .mbox".split()


def load(folder: str | Path = Path(__file__).parent, *, threads: int = 1) -> RedactingPredictor:
    runtime = ExportEngine.__module__.removesuffix(".inference.export_engine")  # once installed, it is within a package
    for plugin in Path(__file__).parent.glob("seqvat_runtime/plugins/*.py"):  # they register their features
        import_module(f"{runtime}.plugins.{plugin.stem}")
    engine = ExportEngine(Path(folder), threads=threads)
    return RedactingPredictor(engine.description, engine.read)


def main() -> None:
    parser = argparse.ArgumentParser(description="Tag lines of text or JSON, and write one JSON object for each.")
    parser.add_argument("file", nargs="?", default="-", help="a text or JSON Lines file; by default, standard input")
    path = parser.parse_args().file
    try:
        _refuse_all_but_lines(path)
        predictor = load()
        for run in between_pauses(unless_error(queries_or_errors(path)), path):
            for prediction in predictor.stream(predictor.prepare(query, where) for where, query in run):
                print(json.dumps(prediction))
            sys.stdout.flush()
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SeqvatError, OSError) as error:
        sys.exit(f"Error: {error}")


def _refuse_all_but_lines(path: str) -> None:
    """Raise an error for a table or a document, whose markup would be tagged as if it were text."""
    if _is_pdf(path) or suffix_of(path) in _TABLES_AND_DOCUMENTS:
        folder = Path(__file__).parent
        raise SeqvatError(f"{path}: this script reads only lines of text or JSON. Run: seqvat predict {folder} {path}")


def _is_pdf(path: str) -> bool:
    if not os.path.isfile(path):  # a pipe can be read only once
        return False
    with open_bytes(path) as stream:
        return stream.read(5) == b"%PDF-"


if __name__ == "__main__":
    main()
