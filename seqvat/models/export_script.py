"""Tag with the model in this folder.

    from tag import load
    load().predict("boil two eggs")

or `python tag.py [FILE]`, which reads lines of text or JSON, and writes what `seqvat predict` does.
"""

import json
import os
import sys
from importlib import import_module
from pathlib import Path

from seqvat.common.errors import SeqvatError
from seqvat.formats.files import unless_error
from seqvat.formats.queries import between_pauses, queries_or_errors
from seqvat.inference.onnx_engine import OnnxEngine
from seqvat.redaction.redactor import RedactingPredictor


def load(folder: str | Path = Path(__file__).parent, *, threads: int = 1) -> RedactingPredictor:
    for plugin in Path(__file__).parent.glob("seqvat_runtime/plugins/*.py"):  # they register their features
        import_module(f"seqvat_runtime.plugins.{plugin.stem}")
    engine = OnnxEngine(Path(folder), threads=threads)
    return RedactingPredictor(engine.description, engine.read)


def main(path: str = "-") -> None:
    predictor = load()
    try:
        for run in between_pauses(unless_error(queries_or_errors(path)), path):
            for prediction in predictor.stream(predictor.prepare(query, where) for where, query in run):
                print(json.dumps(prediction))
            sys.stdout.flush()
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SeqvatError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
