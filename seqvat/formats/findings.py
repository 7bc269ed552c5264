"""What a reader tells of a file beside its sentences: its format, and faults that do not stop the reading."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from seqvat.common.errors import DataError

logger = logging.getLogger(__name__)

_RECORDS_FOR_EACH_SLIP = 50


class Finding(NamedTuple):
    kind: str
    where: str
    detail: str

    def __str__(self) -> str:
        return f"{self.where}: {self.kind}: {self.detail}"


class Findings(list[Finding]):
    """The doubts that a reader has about a file, and what kind of file it read."""

    format = ""
    """In words, for a person."""
    holds: Literal["prose", "records", "tags"] = "tags"
    marks_spans: bool | None = None
    """If the format itself says whether its tags do."""

    def add(self, kind: str, where: object, detail: str) -> None:
        self.append(Finding(kind, str(where), detail))

    def by_kind(self) -> dict[str, list[Finding]]:
        kinds: dict[str, list[Finding]] = {}
        for finding in self:
            kinds.setdefault(finding.kind, []).append(finding)
        return kinds

    def if_rare(self, *, among: int) -> "Findings":
        """Return these findings, or raise the first if they are many `among` so many records.

        A large file is not refused for the odd slip, but many slips show that it is misread.
        """
        if _RECORDS_FOR_EACH_SLIP * len(self) > among:
            raise DataError(self[0].where, self[0].detail)
        return self

    def warn(self) -> None:
        """Log one warning for each kind of finding."""
        for first, *others in self.by_kind().values():
            more = f" ({len(others) + 1:,} in all; `seqvat data check` lists them)" if others else ""
            logger.warning("%s%s", first, more)


@contextmanager
def summarised(report: Callable[[Findings], object] = Findings.warn) -> Iterator[Findings]:
    """Collect findings, and `report` them together at the end."""
    findings = Findings()
    yield findings
    report(findings)
