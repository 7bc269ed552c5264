"""Catalogue ids for BC5CDR's diseases from MEDIC, given the spans; and the time that a million entries take."""

import argparse
import gzip
import random
import time
from pathlib import Path

from seqvat.data.catalogue import Catalogue
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Entries

from benchmarks.shared.corpora import read

TYPE = "Disease"


def read_medic(corpora: Path) -> Entries:
    """An entry's id is all of its ids, with bars between."""
    with gzip.open(corpora / "medic/medic_06Jul2012.txt.gz", "rt", encoding="utf-8") as lines:
        rows = (line.rstrip("\n").split("||") for line in lines)
        names, ids = zip(*((name, id) for id, names in rows for name in names.split("|")), strict=True)
    return Entries(TYPE, phrases=names, ids=ids)


def accuracy(catalogue: Catalogue, records: list) -> float:
    """Over every mention that has an id. One with several is right if any of them is given."""
    hits = []
    for source in (record.source for record in records):
        gold = {span: id for span, id in (source.kb_ids or {}).items() if span.label == TYPE}
        spans = [{"label": TYPE, "end": end, "text": source.text[start:end]} for start, end, _ in gold]
        catalogue.link(source.text, spans)
        hits += [
            bool({*id.split("|")} & {*(span["kb_id"] or "").split("|")})
            for span, id in zip(spans, gold.values(), strict=True)
        ]
    return 100 * sum(hits) / len(hits)


def time_a_million(names: list[str]) -> None:
    chance = random.Random(0)
    made_up = [f"{chance.choice(names)} {chance.choice(names).split()[0]}" for _ in range(1_000_000)]
    catalogue = Catalogue([Entries(TYPE, phrases=made_up, ids=list(map(str, range(len(made_up)))))])
    started = time.perf_counter()
    catalogue.nearest("first", TYPE)
    built = time.perf_counter()
    for name in made_up[:1000]:
        catalogue.nearest(name[1:], TYPE)
    print(f"A million entries: {built - started:.1f} s to index, then {time.perf_counter() - built:.1f} ms a new span.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--split", choices=["Development", "Test"], default="Test")
    parser.add_argument("--speed", action="store_true", help="also time it, which needs an idle machine")
    arguments = parser.parse_args()
    train, scored = (
        read(arguments.corpora / f"bc5cdr/CDR_{part}Set.PubTator.txt.gz") for part in ("Training", arguments.split)
    )
    medic = read_medic(arguments.corpora)
    print(f"MEDIC alone: {accuracy(Catalogue([medic]), scored):.1f}")
    print(f"With the training mentions: {accuracy(Catalogue([medic], Glossary.collect(train).mentions), scored):.1f}")
    if arguments.speed:
        time_a_million(list(medic.phrases))


if __name__ == "__main__":
    main()
