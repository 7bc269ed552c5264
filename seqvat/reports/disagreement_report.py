"""The page of `seqvat compare`: where two models differ on unlabelled text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape

from seqvat.common.theme import MARKS
from seqvat.evaluation.disagreement import (
    EXAMPLES_KEPT,
    MEANINGS,
    RELATIONS,
    TYPES,
    Change,
    Difference,
    Disagreement,
    ModelAnswer,
    agreement,
)
from seqvat.evaluation.metrics import MatchCounts
from seqvat.reports.error_cases import NONE, DrawnLine, ErrorCase
from seqvat.reports.error_report import Panel, Tile
from seqvat.reports.markups import Table
from seqvat.reports.pages import Arrow, Mark, Script, badge, marked, render_page

_SIDES = ("Old", "New")
_MAX_CHANGES = 50
_TERMS = {"gold": "old label", "predicted": "new label", "error": "change", "errors": "examples"}


def render_disagreement(title: str, names: Sequence[str], found: Disagreement) -> str:
    """Write the page that shows how the second of two named models differs from the first."""
    examples = [(change, example) for change, kept in found.examples.items() for example in kept]
    cases = [_case(*each) for each in sorted(examples, key=lambda each: each[1].number)]
    return render_page(
        "compare",
        title=title,
        style=MARKS,
        script=Script.named("errors"),
        terms=_TERMS,
        models=list(zip(_SIDES, names, strict=True)),
        examples_kept=EXAMPLES_KEPT,
        tiles=list(_tiles(found)),
        panels=list(_panels(found)),
        cases=cases,
        golds=sorted({case.gold for case in cases}),
        predictions=sorted({label for case in cases for label in case.predicted}),
        kinds=sorted({change.kind for change in found.changes}),
        verdicts=[],
        calibration=[],
    )


def _tiles(found: Disagreement) -> Iterator[Tile]:
    yield Tile("Records that differ", f"{found.differing_records:,}", f"of {found.records:,}")
    for subject in found.subjects:
        counts = MatchCounts.total(found.by_label(subject).values())
        detail = f"old {counts.gold:,}, new {counts.predicted:,}"
        yield Tile(f"Agreement on {_plural(subject)}", _percent(agreement(counts)), detail)


def _panels(found: Disagreement) -> Iterator[Panel]:
    for subject in found.subjects:
        yield _label_panel(found, subject)
        yield _change_panel(found, subject)
    by_kind = Counter[str]()
    for change, count in found.changes.items():
        by_kind[change.kind] += count
    table = Table(["kind", "count"], [[kind, f"{count:,}"] for kind, count in by_kind.most_common()])
    yield Panel("Kinds of change", table, glossary=[(kind, MEANINGS[kind]) for kind, _ in table.rows])


def _label_panel(found: Disagreement, subject: str) -> Panel:
    rows = [
        [label, f"{counts.gold:,}", f"{counts.predicted:,}", f"{counts.correct:,}", _percent(agreement(counts))]
        for label, counts in found.by_label(subject).items()
    ]
    table = Table(["label", "old", "new", "same", "agreement"], rows)
    return Panel(f"{_plural(subject).capitalize()} by label", table, "Those with the most differences come first.")


def _change_panel(found: Disagreement, subject: str) -> Panel:
    counts = Counter[tuple[str, str]]()
    for change, count in found.changes.items():
        if change.subject == subject:
            counts[change.old or NONE, change.new or NONE] += count
    rows = [[old, new, f"{count:,}"] for (old, new), count in counts.most_common(_MAX_CHANGES)]
    table = Table(["old", "new", "count"], rows)
    note = "A click shows examples."
    if subject == TYPES:
        note += " Where both labels are the same, the span was resized."
    return Panel(f"Commonest changes of {_plural(subject)}", table, note, opens_cases=True)


def _case(change: Change, example: Difference) -> ErrorCase:
    answers = (example.old, example.new)
    return ErrorCase(
        where=f"record {example.id}",
        lines=[
            DrawnLine(side, _drawn(example, answer, change.subject))
            for side, answer in zip(_SIDES, answers, strict=True)
        ],
        kinds=[change.kind],
        gold=change.old or NONE,
        wrong_labels=[[change.new or NONE]],
        probability=max(answer.probability for answer in answers if answer),
    )


def _drawn(example: Difference, answer: ModelAnswer | None, subject: str) -> str:
    """Draw one model's answer on the excerpt, as HTML."""
    html = escape(example.excerpt)
    if answer:
        places = [(start - example.start, end - example.start, label) for start, end, label in answer.spans]
        if subject == TYPES:
            html = marked(example.excerpt, [Mark(*place, answer.probability) for place in places])
        elif subject == RELATIONS:
            arrow = Arrow(answer.label, 0, 1, answer.probability)
            html = marked(example.excerpt, [Mark(*place) for place in places], [arrow])
        else:
            html = badge(subject, answer.label, answer.probability) + html
    return ("… " if example.start else "") + html + (" …" if example.goes_on else "")


def _plural(subject: str) -> str:
    return {TYPES: "spans", RELATIONS: RELATIONS}.get(subject, f"{subject}s")


def _percent(share: float) -> str:
    """Round a share down, so that 100% is shown only where nothing differs."""
    return f"{int(1000 * share) / 10:.1f}%"
