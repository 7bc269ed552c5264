"""Several labelled files as one data set: which types each of them labels, and which head learns those."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy
from seqvat.data.renaming import Renaming
from seqvat.data.sentence import Sentence
from seqvat.data.type_sets import (
    as_a_scored_file,
    as_one_word_spans,
    labelling_only,
    plainly_lacks_types,
    types_marked_in,
    types_overlap,
    with_types_apart,
)
from seqvat.formats.readers import DatasetReader
from seqvat.formats.reading import LabelledData

logger = logging.getLogger(__name__)

_FEWEST_RECORDS = 20  # of a file in a folder or a glob. A smaller one is a document, which lacks types by its subject


@dataclass(frozen=True, kw_only=True)
class DataSource:
    """One entry of a list of labelled files, with a `reader` of its own if the config's does not suit it.

    `types` are the span types that it labels. With a `head`, its types get an output of that name, so that their spans
    may overlap the others. Both are worked out from the data if they are null.
    """

    path: str
    reader: Lazy[DatasetReader] | None = None
    types: Sequence[str] | None = None
    head: str | None = None

    def __post_init__(self) -> None:
        if self.head is not None and not re.fullmatch(r"[\w-]+", self.head):
            raise ConfigError("a name may hold only letters, digits, _ and -", key="head")


DataPaths = str | Sequence[str | DataSource]


def sources_in(paths: DataPaths | None) -> list[DataSource]:
    if isinstance(paths, str):
        paths = [paths]
    return [DataSource(path=each) if isinstance(each, str) else each for each in paths or () if each]


def name_of(paths: DataPaths | None) -> str:
    """Return the paths as a message names them."""
    return " and ".join(source.path for source in sources_in(paths))


@dataclass(frozen=True)
class Layout:
    """How a model's span types are shared out among its training files and its outputs."""

    heads: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The types of each further head, by its name. All other types are those of the tags."""
    type_sets: Sequence[Sequence[str]] = ()
    """The types of each training file, if some do not label them all."""

    @property
    def separate_types(self) -> set[str]:
        return {label for types in self.heads.values() for label in types}

    def scored(self, source: DataSource, data: LabelledData) -> list[Sentence]:
        """Return the records of a dev or test file, which is scored only on the types that it labels."""
        records = data.sentences
        if source.types is not None:
            records = labelling_only(records, source.types)
        if source.head and source.head in self.heads:
            renaming = Renaming({name.removeprefix(f"{source.head}."): name for name in self.heads[source.head]})
            records = [renaming.record(record, has_spans=data.has_spans) for record in records]
        return as_a_scored_file(records, self.type_sets, self.separate_types, has_spans=data.has_spans)


@dataclass
class _File:
    name: str
    records: list[Sentence]
    head: str | None
    infers_types: bool
    """Whether the types that it labels are to be worked out from its spans."""

    @property
    def types(self) -> set[str]:
        listed = (record.types or () for record in self.records)
        return types_marked_in(self.records).union(*listed)


def join_training_files(
    read: Sequence[tuple[DataSource, LabelledData]], heads: Mapping[str, Sequence[str]]
) -> tuple[LabelledData, Layout]:
    """Return the training files as one data set, and its layout. `heads` are those that the config has already."""
    former_types = frozenset[str]().union(*(data.former_types for _, data in read))
    if not any(data.has_spans or source.head for source, data in read):
        return LabelledData([record for _, data in read for record in data.sentences], "plain", former_types), Layout()

    files = [file for source, data in read for file in _files_of(source, data)]
    layout = Layout(heads)
    if len(files) > 1:
        _keep_names_distinct(files)
        layout = _layout_of(files, heads)
    records = with_types_apart([record for file in files for record in file.records], layout.separate_types)
    return LabelledData(records, "IOB2", former_types), layout


def _files_of(source: DataSource, data: LabelledData) -> Iterator[_File]:
    records = data.sentences if data.has_spans else list(map(as_one_word_spans, data.sentences))
    if source.types is not None:
        yield _File(source.path, labelling_only(records, source.types), source.head, infers_types=False)
        return
    by_file = [
        (name, list(group)) for name, group in groupby(records, lambda each: each.location and each.location.file)
    ]
    has_intents = any(record.labels for record in records)  # a file for each intent has types of its own by nature
    if source.head or has_intents or any(len(group) < _FEWEST_RECORDS for _, group in by_file):
        by_file = [(source.path, records)]
    for name, group in by_file:
        yield _File(name or source.path, group, source.head, infers_types=all(each.types is None for each in group))


def _keep_names_distinct(files: Sequence[_File]) -> None:
    """Put a head's name before each of its types that another output has too, so that a span's label tells which."""
    for head in dict.fromkeys(file.head for file in files):
        if head in (None, _main_head(files)):
            continue
        others = {label for file in files if file.head != head for label in file.types}
        for file in files:
            shared = others & file.types
            if file.head == head and shared:
                renaming = Renaming({label: f"{head}.{label}" for label in sorted(shared)})
                logger.info(
                    "%s: another head has the same types, so these are %s.",
                    file.name,
                    ", ".join(renaming.names.values()),
                )
                file.records = [renaming.record(record, has_spans=True) for record in file.records]


def _main_head(files: Sequence[_File]) -> str | None:
    """Return the `head` of the files that the model's tags learn: null, or if every file has a head the first."""
    return files[0].head if all(file.head for file in files) else None


def _layout_of(files: Sequence[_File], given: Mapping[str, Sequence[str]]) -> Layout:
    """Give each file its types, and return which head learns each."""
    heads = {name: set(types) for name, types in given.items()}
    main = [file for file in files if file.head == _main_head(files)]
    for file in files:
        _restrict_if_it_lacks_types(file, [other for other in files if other is not file and other.head == file.head])
        if file.head and file.head != _main_head(files):
            heads.setdefault(file.head, set()).update(file.types)

    together = list(main[0].records)
    for file in main[1:]:
        new_types = file.types.difference(types_marked_in(together), *heads.values())
        if new_types and file.records[0].types is not None and types_overlap(file.records, together):
            name = _free_name(heads)
            heads[name] = new_types
            logger.info("%s: its spans overlap those of the files before it, so they get the head %r.", file.name, name)
        else:
            together += file.records

    if heads:
        for file in files:  # whatever it lacks by chance, a file says nothing of another head's types
            of_its_heads = (types for types in _with_main(heads, files) if types & file.types)
            file.records = labelling_only(file.records, file.types.union(*of_its_heads))
    every_type = {label for file in files for label in file.types}
    type_sets = [file.records[0].types or every_type for file in files]
    distinct = sorted({tuple(sorted(types)) for types in type_sets})
    return Layout({name: sorted(types) for name, types in heads.items()}, distinct if len(distinct) > 1 else ())


def _with_main(heads: Mapping[str, set[str]], files: Sequence[_File]) -> list[set[str]]:
    """Return the types of each output, the tags too."""
    every_type = {label for file in files for label in file.types}
    return [every_type.difference(*heads.values()), *heads.values()]


def _restrict_if_it_lacks_types(file: _File, others: Sequence[_File]) -> None:
    rest = [record for other in others for record in other.records]
    if file.infers_types and plainly_lacks_types(file.records, rest):
        logger.info(
            "%s marks no %s, so its unmarked words may be of those types. If not, give it `types` with them.",
            *(file.name, ", ".join(sorted(types_marked_in(rest) - file.types))),
        )
        file.records = labelling_only(file.records, file.types)


def _free_name(taken: Mapping[str, object]) -> str:
    names = (f"spans_{number}" for number in count(2))
    return next(name for name in names if name not in taken)
