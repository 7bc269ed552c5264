"""The CPU time that `redact` takes on mailboxes of two sizes, in which every message brings new names."""

import argparse
import tempfile
import time
from pathlib import Path

from faker import Faker

import seqvat
from seqvat.common.logs import silenced


def write_mailbox(path: Path, size: int) -> None:
    fake = Faker("en_US", use_weighting=False)
    fake.seed_instance(size)

    def person() -> str:
        """Surnames are made of two, so that new ones keep coming."""
        return f"{fake.first_name()} {fake.last_name()}{fake.last_name().lower()}"

    with path.open("w", encoding="utf-8") as mailbox:
        for _ in range(size):
            sender, recipient = person(), person()
            mailbox.write("From sender Mon Jan  1 00:00:00 2024\n")
            for header, name in (("From", sender), ("To", recipient)):
                mailbox.write(f"{header}: {name} <{name.lower().replace(' ', '.')}@{fake.free_email_domain()}>\n")
            mailbox.write(
                f"Subject: The lease\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n\n"
                f"Dear {recipient},\n\n{person()} said on Monday that the talks in {fake.city()} had ended.\n"
                f"Please call me on {fake.phone_number()}.\n\n{sender}\n\n"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model of names, such as one of CoNLL-2003")
    parser.add_argument("--sizes", type=int, nargs=2, default=[3_000, 30_000], help="the messages in each")
    arguments = parser.parse_args()
    seconds = []
    with tempfile.TemporaryDirectory() as folder, silenced():
        for size in (100, *arguments.sizes):  # the first loads the libraries, which would flatter the ratio
            mailbox = Path(folder, f"{size}.mbox")
            write_mailbox(mailbox, size)
            model, started = seqvat.load(arguments.model), time.process_time()
            report = seqvat.redact_files(model, mailbox, Path(folder, f"copies of {size}"), style="pseudonym")
            seconds.append(time.process_time() - started)
            print(f"{size:,} messages: {seconds[-1]:.1f} s, {sum(report['masked'].values()):,} masks", flush=True)
    print(f"ratio: {seconds[2] / seconds[1]:.1f}")


if __name__ == "__main__":
    main()
