"""The sentences of `weak_data_path`: labelled by a machine, or raw text that the lexicon labels here."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from seqvat.common.errors import DataError
from seqvat.data.lexicon import Lexicon
from seqvat.data.pool import Pool
from seqvat.data.retokenizing import recut
from seqvat.data.seen_texts import text_key
from seqvat.data.sentence import Sentence, Source, tags_of, types_in
from seqvat.data.spans import OUTSIDE, from_spans
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.reading import LabelledData, read_labelled, read_raw, read_sentences
from seqvat.training.dev_split import Halves, HeldOutText
from seqvat.training.experiment import Experiment
from seqvat.training.rehearsal import with_more_spans

logger = logging.getLogger(__name__)

_SAMPLE = 100  # records that tell raw text from labelled


def read_weak(experiment: Experiment, tokenizer: Tokenizer | None, gold: LabelledData | None = None) -> LabelledData:
    path = experiment.weak_data_path
    assert path
    tokenizer = tokenizer or experiment.tokenizer.before_data()
    reader = (experiment.weak_dataset_reader or experiment.dataset_reader).build(tokenizer=tokenizer)
    has_lists = experiment.lexicon_path or experiment.rules_path
    if has_lists and (path == experiment.unlabeled_data_path or _is_raw(read_sentences(reader, path))):
        return _tagged_by_lexicon(experiment, path, tokenizer, gold)
    weak = read_labelled(reader, path, has_spans=gold.has_spans if gold else None)
    if gold:
        _compare_types(list(map(experiment.renaming, _types(weak))), _types(gold), path)
    records = experiment.with_its_targets(weak.sentences)
    return replace(weak, sentences=records).renamed(experiment.renaming)


def apart_from(
    weak: Sequence[Sentence],
    gold: Sequence[Sentence],
    earlier_dev: Collection[str],
    fold: HeldOutText,
    experiment: Experiment,
) -> list[Sentence]:
    """Return the sentences of the `weak` records, less any whose gold labels they would contradict or leak."""
    segmenter = experiment.segmenter.build()
    taken = {*map(text_key, chain(gold, segmenter.cut(gold))), *earlier_dev}
    cut = list(zip(weak, segmenter.cut_each(weak), strict=True))
    kept = [
        sentence
        for record, sentences in cut
        if text_key(record) not in taken
        for sentence in fold.dropped_from(sentences)
        if text_key(sentence) not in taken
    ]
    if not kept:
        raise DataError(experiment.weak_data_path or "", "all of its text is in the training, dev or test data too")
    dropped = sum(len(sentences) for _, sentences in cut) - len(kept)
    if dropped:
        logger.info("Left out: %s weakly labelled sentences that are in train, dev or test too.", f"{dropped:,}")
    return kept


def with_weak_text(pool: Pool, weak: Sequence[Sentence], experiment: Experiment) -> Pool:
    """Add the weakly labelled sentences to the raw text, unless `sampling` sets the amount of that."""
    if not weak or not experiment.uses_raw_text or experiment.sampling.unlabeled is not None:
        return pool
    keys = set(map(text_key, weak))
    as_raw = weak if experiment.reads_context else (replace(sentence, source=Source()) for sentence in weak)
    return Pool(chain(as_raw, (sentence for sentence in pool if text_key(sentence) not in keys)))


def _is_raw(records: Iterable[Sentence]) -> bool:
    return all(record.tags is None and not record.labels for record in islice(records, _SAMPLE))


def _types(data: LabelledData) -> Sequence[str]:
    tags = chain.from_iterable(map(tags_of, data.sentences))
    return TagSet.covering(tags, "IOB2" if data.has_spans else "plain").labels


def _compare_types(weak: Sequence[str], gold: Sequence[str], path: str) -> None:
    """Warn or raise if the weak labels' types differ from the gold ones, as another tagger's names often do."""
    new = [label for label in weak if label not in gold]
    if gold and new and new == weak:
        ours, theirs = (", ".join(labels[:10]) for labels in (gold, weak))
        raise DataError(path, f"it shares no type with the gold labels: it has {theirs}, and they have {ours}")
    if gold and new:
        logger.warning("%s: the model will learn these types too, which no gold label has: %s.", path, ", ".join(new))


def _tagged_by_lexicon(
    experiment: Experiment, path: str, tokenizer: Tokenizer | None, gold: LabelledData | None
) -> LabelledData:
    """Read raw text, and tag it with the matches of the lists.

    Beside gold labels, a list of another name is a new type, unless it mostly matches spans that they have.
    """
    if gold and not gold.has_spans:
        raise DataError(path, "it is raw text, in which a lexicon marks spans; but the gold tags are not spans")
    gold_types = _types(gold) if gold else ()
    lexicon = experiment.read_lists(gold_types)
    types = [label for label in lexicon.labels if not gold or label in gold_types or _is_new_type(label, lexicon, gold)]
    records = read_raw(experiment.unlabeled_dataset_reader.build(tokenizer=tokenizer), path)
    tagged = [_with_matches(recut(each, tokenizer) if tokenizer else each, lexicon, types) for each in records]
    count = sum(str(tag).startswith("B-") for record in tagged for tag in tags_of(record))
    if not count:
        raise DataError(path, "it is raw text, and the lexicon finds no span in it")
    logger.info("%s: raw text, in which the lexicon finds %s spans.", path, f"{count:,}")
    return LabelledData(tagged, "IOB2")


def _is_new_type(label: str, lexicon: Lexicon, gold: LabelledData) -> bool:
    tags = [tags_of(record)[span.start] for record in gold.sentences for span in lexicon.spans(record, [label])]
    if label == OUTSIDE or 2 * sum(tag not in (OUTSIDE, None) for tag in tags) > len(tags):
        return False
    logger.warning("The model will learn the type %r from its list alone, since no gold label has it.", label)
    return True


def with_listed_types(
    train: list[Sentence], dev: list[Sentence], weak: Sequence[Sentence], experiment: Experiment
) -> Halves:
    """Mark the matches of a type that only a list has, which gold labels tag O: as spans in train, unknown in dev."""
    if not (train and weak and weak[0].source.tagged_by_lexicon):
        return train, dev
    listed = types_in(weak) - types_in(train)
    if not listed:
        return train, dev
    lexicon, unscored = experiment.read_lists(sorted(types_in(train))), listed - types_in(dev)
    return (
        [with_more_spans(sentence, lexicon.spans(sentence, listed)) for sentence in train],
        [with_more_spans(record, lexicon.spans(record, unscored), unknown=True) for record in dev],
    )


def _with_matches(record: Sentence, lexicon: Lexicon, types: Collection[str]) -> Sentence:
    spans = [span for span in lexicon.spans(record, [*types, OUTSIDE]) if span.label != OUTSIDE]
    source = replace(record.source, spans=None, tagged_by_lexicon=True)
    return replace(record, tags=from_spans(spans, len(record)), source=source)
