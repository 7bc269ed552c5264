"""What a list of a million phrases costs: reading it, building its matcher, and matching a raw text with it."""

import argparse
import random
import tempfile
import time
from pathlib import Path

from seqvat import Sentence
from seqvat.data.lexicon import MatchFeatures
from seqvat.formats.lexicons import read_lexicon

SIZES = (1_000, 1_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw_text", type=Path, help="one tokenised sentence a line; the phrases are made of its words")
    sentences = [Sentence(line.split()) for line in parser.parse_args().raw_text.read_text().splitlines()]
    words = sorted({word for sentence in sentences for word in sentence.words if word.isalpha()})
    chance = random.Random(0)
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "products.tsv")
            phrases = (" ".join(chance.choices(words, k=chance.randint(2, 4))) for _ in range(size))
            path.write_text("".join(f"{phrase}\tproduct\n" for phrase in phrases))
            started = time.process_time()
            features = MatchFeatures(read_lexicon([str(path)]), ["product"])
        was_read = time.process_time()
        features(sentences[:1])
        was_built = time.process_time()
        speed = len(features(sentences)["matches"]) / (time.process_time() - was_built)
        reading, building = was_read - started, was_built - was_read
        print(f"{size:,} phrases: read in {reading:.1f} s, built in {building:.1f} s, {speed:,.0f} words a second")


if __name__ == "__main__":
    main()
