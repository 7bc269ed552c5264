"""Span F1 on the same texts as plain text and as each kind of document. LibreOffice makes all but the e-mail.

Offsets differ between the kinds, so a span is right if its type and its words are, as often as the text has them.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from email.message import EmailMessage
from pathlib import Path

from benchmarks.shared.corpora import read

FILTERS = {"pdf": "pdf", "docx": "docx", "html": "html:HTML (StarWriter)"}


def save_as_each(texts: dict[str, str], out: Path) -> None:
    for kind in ("txt", "eml"):
        (out / kind).mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (out / "txt" / f"{name}.txt").write_text(text, "utf-8-sig")
        message = EmailMessage()
        message.set_content(text, cte="base64")
        (out / "eml" / f"{name}.eml").write_bytes(bytes(message))
    for kind, name in FILTERS.items():
        if not (out / kind).exists():
            command = ["soffice", "--headless", "--convert-to", name, "--outdir", out / kind, *(out / "txt").iterdir()]
            subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("labelled", type=Path, help="documents with spans, such as a brat folder")
    parser.add_argument("out", type=Path)
    parser.add_argument("-n", type=int, default=100, help="how many of them")
    arguments = parser.parse_args()
    sources = {str(number): record.source for number, record in enumerate(read(arguments.labelled)[: arguments.n])}
    save_as_each({name: source.text for name, source in sources.items()}, arguments.out)
    wanted = Counter(
        (name, label, *source.text[start:end].split())
        for name, source in sources.items()
        for start, end, label in source.spans
    )
    for kind in ("txt", "eml", *FILTERS):
        lines = subprocess.check_output(
            [sys.executable, "-m", "seqvat", "predict", arguments.model, arguments.out / kind]
        )
        found = Counter(
            (Path(each["id"]).stem, span["label"], *span["text"].split())
            for each in map(json.loads, lines.splitlines())
            for span in each["spans"]
        )
        print(f"{kind}: {200 * (wanted & found).total() / (wanted.total() + found.total()):.1f}", flush=True)


if __name__ == "__main__":
    main()
