"""One very long document, and one ten times as long: time, peak memory, and a check of every offset."""

import argparse
import json
import tempfile
import textwrap
from itertools import cycle
from pathlib import Path

from benchmarks.shared.timing import SEQVAT, measure_command


def write_book(path: Path, corpora: Path, words: int) -> None:
    """News sentences, as wrapped paragraphs of eight."""
    shards = sorted(corpora.glob("lm1b_heldout/news*"))
    sentences = (line for shard in cycle(shards) for line in shard.read_text(encoding="utf-8").splitlines())
    with path.open("w", encoding="utf-8") as stream:
        while words > 0:
            paragraph = " ".join(next(sentences) for _ in range(8))
            stream.write(textwrap.fill(paragraph, 80, break_on_hyphens=False) + "\n\n")
            words -= len(paragraph.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model")
    parser.add_argument("--words", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for words in (arguments.words, 10 * arguments.words):
        with tempfile.TemporaryDirectory() as folder:
            book, output = Path(folder, "book.txt"), Path(folder, "tagged.jsonl")
            write_book(book, arguments.corpora, words)
            flags = ["--input-format", "document", "--output-file", output]
            seconds, memory = measure_command(*SEQVAT, "predict", arguments.model, book, *flags)
            text, spans = book.read_text(encoding="utf-8"), json.loads(output.read_bytes())["spans"]
            assert all(text[span["start"] : span["end"]] == span["text"] for span in spans)
            size = output.stat().st_size / 2**20
            print(
                f"{words:,} words: {seconds:.0f} s, {memory:.0f} MB; {len(spans):,} spans in {size:.0f} MB", flush=True
            )


if __name__ == "__main__":
    main()
