"""What the built-in patterns cover of identifiers that Faker generates, and what they mask of CoNLL-2003's test set."""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from faker import Faker

from seqvat import redact_texts
from seqvat.data.sentence import placed_words

from benchmarks.shared.corpora import read

NATIONAL_NUMBERS = {
    "en_US": "ssn",
    "en_GB": "ssn",
    "en_CA": "ssn",
    "en_IN": "aadhaar_id",
    "de_CH": "ssn",
    "de_DE": None,
    "fr_FR": "ssn",
    "es_ES": "nif",
    "it_IT": "ssn",
    "nl_NL": "ssn",
    "pl_PL": "pesel",
    "pt_BR": "cpf",
    "sv_SE": "ssn",
    "fi_FI": "ssn",
}
"""By locale, Faker's method for the country's own."""


def generators(fake: Faker, national: str | None) -> dict[str, Callable[[], str]]:
    def in_fours(number: str) -> str:
        return fake.random_element([number, " ".join(number[n : n + 4] for n in range(0, len(number), 4))])

    kinds = {
        "e-mail": lambda: fake.email(safe=False),
        "web": fake.uri,
        "phone": fake.phone_number,
        "card": lambda: in_fours(fake.credit_card_number()),
        "IBAN": lambda: in_fours(fake.iban()),
        "IP": lambda: fake.random_element([fake.ipv4, fake.ipv6])(),
    }
    return kinds | ({"national": getattr(fake, national)} if national else {})


def coverage(count: int, seed: int, shows_misses: bool) -> None:
    """Each identifier stands between generated words, with no word such as "phone" to announce it."""
    by_kind, by_locale, chance = defaultdict(list), defaultdict(list), random.Random(seed)
    for locale, national in NATIONAL_NUMBERS.items():
        fake = Faker(locale)
        fake.seed_instance(seed)
        for kind, generate in generators(fake, national).items():
            for _ in range(count):
                before, identifier = fake.sentence()[:-1] + chance.choice([" ", ": ", " (", "\n"]), generate()
                text = before + identifier + chance.choice([" ", ". ", ", ", ") ", "\n"]) + fake.sentence()
                (masked,) = redact_texts("patterns", [text], style="mask")
                is_covered = not any(map(str.isalnum, masked[len(before) : len(before) + len(identifier)]))
                by_kind[kind].append(is_covered)
                by_locale[locale].append(is_covered)
                if shows_misses and not is_covered:
                    print(f"missed in {locale}: {identifier}")
    everything = [is_covered for results in by_kind.values() for is_covered in results]
    for name, results in (by_kind | by_locale | {"all": everything}).items():
        print(f"{name}: {100 * fmean(results):.1f}% of {len(results):,} wholly masked")


def words_masked(path: Path) -> None:
    texts, offsets = zip(*map(placed_words, read(path)), strict=True)
    copies = redact_texts("patterns", texts, style="mask")
    masked = ["█" in copy[start:end] for copy, words in zip(copies, offsets, strict=True) for start, end in words]
    print(f"{path.name}: {sum(masked):,} of {len(masked):,} words masked, {100 * fmean(masked):.2f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--file", default="conll2003/eng.testb", help="the labelled file, below the corpora")
    parser.add_argument("--count", type=int, default=100, help="identifiers of each kind and locale")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show-misses", action="store_true")
    arguments = parser.parse_args()
    coverage(arguments.count, arguments.seed, arguments.show_misses)
    words_masked(arguments.corpora / arguments.file)


if __name__ == "__main__":
    main()
