"""Catalogue ids for BC5CDR's diseases from MEDIC, given the spans; and the time that a million entries take."""

import argparse
import gzip
import random
import time
from collections import Counter
from pathlib import Path

from seqvat.data.catalogue import Catalogue
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Entries
from seqvat.data.sentence import Sentence
from seqvat.data.spans import Span

from benchmarks.shared.corpora import read

TYPE = "Disease"


def read_medic(corpora: Path) -> Entries:
    """An entry's id is all of its ids, with bars between."""
    with gzip.open(corpora / "medic/medic_06Jul2012.txt.gz", "rt", encoding="utf-8") as lines:
        rows = (line.rstrip("\n").split("||") for line in lines)
        names, ids = zip(*((name, id) for id, names in rows for name in names.split("|")), strict=True)
    return Entries(TYPE, phrases=names, ids=ids)


def gold_ids(record: Sentence) -> dict[Span, set[str]]:
    return {span: set(id.split("|")) for span, id in (record.source.kb_ids or {}).items() if span.label == TYPE}


def outcomes(catalogue: Catalogue, records: list[Sentence]) -> Counter[str]:
    """Count the mentions whose id is right, wrong or none. One with several ids is right if any of them is given."""
    counts = Counter[str]()
    for record in records:
        text, gold = record.source.text, gold_ids(record)
        spans = [{"label": TYPE, "end": end, "text": text[start:end]} for start, end, _ in gold]
        catalogue.link(text, spans)
        for span, wanted in zip(spans, gold.values(), strict=True):
            if span["kb_id"] is None:
                counts["none"] += 1
            else:
                counts["wrong" if wanted.isdisjoint(span["kb_id"].split("|")) else "right"] += 1
    return counts


def ids_of_a_fifth(records: list[Sentence], seed: int) -> set[str]:
    """Draw ids at random, until a fifth of the mentions have one of them."""
    mentions = [ids for record in records for ids in gold_ids(record).values()]
    order = sorted(set().union(*mentions))
    random.Random(seed).shuffle(order)
    drawn, left = set(), mentions
    while len(left) > 0.8 * len(mentions):
        drawn.add(order.pop())
        left = [ids for ids in left if drawn.isdisjoint(ids)]
    return drawn


def catalogue_without(removed: set[str], medic: Entries, train: list[Sentence]) -> Catalogue:
    """Build a catalogue in which neither a name nor a training mention has any of the removed ids."""

    def is_kept(ids: str | list[str]) -> bool:
        joined = ids if isinstance(ids, str) else "|".join(ids)
        return removed.isdisjoint(joined.split("|"))

    names = [(name, id) for name, id in medic.phrases_with_ids if is_kept(id)]
    mentions = Glossary.collect(train).mentions.get(TYPE, {})
    return Catalogue([medic.with_phrases(names)], {TYPE: {name: ids for name, ids in mentions.items() if is_kept(ids)}})


def time_a_million(names: list[str]) -> None:
    chance = random.Random(0)
    made_up = [f"{chance.choice(names)} {chance.choice(names).split()[0]}" for _ in range(1_000_000)]
    catalogue = Catalogue([Entries(TYPE, phrases=made_up, ids=list(map(str, range(len(made_up)))))])
    started = time.perf_counter()
    catalogue.look_up("first", TYPE)
    built = time.perf_counter()
    for name in made_up[:1000]:
        catalogue.look_up(name[1:], TYPE)
    print(f"A million entries: {built - started:.1f} s to index, then {time.perf_counter() - built:.1f} ms a new span.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument(
        "--split",
        choices=["Training", "Development", "Test"],
        default="Test",
        help="Training scores a third of its documents, with the mentions of the rest",
    )
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2], help="each draws the ids that are removed")
    parser.add_argument("--speed", action="store_true", help="also time it, which needs an idle machine")
    arguments = parser.parse_args()
    train = read(arguments.corpora / "bc5cdr/CDR_TrainingSet.PubTator.txt.gz")
    if arguments.split == "Training":
        scored, train = train[::3], train[1::3] + train[2::3]
    else:
        scored = read(arguments.corpora / f"bc5cdr/CDR_{arguments.split}Set.PubTator.txt.gz")
    medic = read_medic(arguments.corpora)
    removals = {"whole": set()} | {f"less a fifth (seed {n})": ids_of_a_fifth(scored, n) for n in arguments.seeds}
    print("names,catalogue,% of mentions with the right id,% of given ids that are right")
    for names, labelled in {"MEDIC": [], "MEDIC and training mentions": train}.items():
        for removal, removed in removals.items():
            counts = outcomes(catalogue_without(removed, medic, labelled), scored)
            recall = 100 * counts["right"] / counts.total()
            precision = 100 * counts["right"] / (counts["right"] + counts["wrong"])
            print(f"{names},{removal},{recall:.2f},{precision:.2f}")
    if arguments.speed:
        time_a_million(list(medic.phrases))


if __name__ == "__main__":
    main()
