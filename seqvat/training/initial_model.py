"""Starting from a trained model, with more words and tags than it had."""

import logging
from dataclasses import replace

import torch
from torch import Tensor, nn

from seqvat.common.errors import ConfigError, SeqvatError
from seqvat.data.features import CharacterFeatures, ColumnFeatures, WordFeatures
from seqvat.data.lexicon import MatchFeatures
from seqvat.data.pieces import PieceBagFeatures, PieceFeatures
from seqvat.data.tagset import TagSet
from seqvat.data.vocabulary import Vocabulary, appended
from seqvat.inference.archive_file import ArchiveFile
from seqvat.models.archive import Archive
from seqvat.models.tagger import Tagger
from seqvat.training.experiment import Experiment

logger = logging.getLogger(__name__)

_KEY = "initial_model_path"


def load_initial_model(experiment: Experiment) -> Archive | None:
    if not experiment.initial_model_path:
        return None
    try:
        file = ArchiveFile.read(experiment.initial_model_path)
        archive = Archive.from_file(file)
    except SeqvatError as error:
        raise ConfigError(str(error), key=_KEY) from None
    return archive if experiment.tokenizer.is_from_format_3_on else replace(archive, tokenizer=file.trained_tokenizer)


def extend_vocabulary(old: Vocabulary, new: Vocabulary) -> Vocabulary:
    """Return an earlier model's vocabulary with the entries of a new one added.

    Everything old keeps its number, so old weights are the leading corner of the new ones.
    """
    if old.tags.has_spans != new.tags.has_spans:
        raise ConfigError("one of the model and the data has span tags, and the other plain tags", key=_KEY)
    return replace(
        new,
        tags=TagSet(appended(old.tags.labels, new.tags.labels), old.tags.scheme),
        words=appended(old.words, new.words),
        columns={name: appended(old.columns.get(name, []), values) for name, values in new.columns.items()},
        memory=dict(old.memory),
        lexicon=old.lexicon,
        glossary=old.glossary | new.glossary,
    )


@torch.no_grad()
def adopt_weights(tagger: Tagger, initial: Tagger) -> None:
    """Copy an earlier model's weights into `tagger`.

    A new word starts as the unknown word, which is what the old model took it for.
    """
    _adopt_heads(tagger, initial)
    old, new = _weights_but_the_heads(initial), _weights_but_the_heads(tagger)
    difference = sorted(old.keys() ^ new.keys())
    if difference:
        raise ConfigError(
            f"its model differs from this config's, which only one of them has: {difference[0]}", key=_KEY
        )
    if _tokenizers(tagger) != _tokenizers(initial):
        raise ConfigError("its transformer has another tokenizer than this config's model_name", key=_KEY)
    tables = {
        name
        for prefix, module in tagger.named_modules()
        if isinstance(
            getattr(module, "features", None), WordFeatures | CharacterFeatures | ColumnFeatures | MatchFeatures
        )
        for name in (f"{prefix}.weight", f"{prefix}.table.weight")
    }
    more_tags = len(tagger.vocabulary.tags) - len(initial.vocabulary.tags)
    for name, weight in new.items():
        if not _fits(old[name], weight, is_table=name in tables, more_tags=more_tags):
            if more_tags and name.startswith("decoder."):  # a table over runs of tags has no corner to keep
                logger.warning("%s starts afresh, because there are new tags.", name)
                continue
            raise ConfigError(
                f"{name} is {list(old[name].shape)} there and {list(weight.shape)} in this config", key=_KEY
            )
        if name in tables:
            weight[:] = old[name][0]
        if name != "temperature":
            weight[tuple(map(slice, old[name].shape))] = old[name]


def _adopt_heads(tagger: Tagger, initial: Tagger) -> None:
    """Copy the trained weights of the heads that both models have. What a head fits as it is built stays new."""
    for name in tagger.heads.keys() & initial.heads.keys():
        head, earlier = tagger.heads[name], initial.heads[name]
        old, more_tags = dict(earlier.named_parameters()), len(head.tagset) - len(earlier.tagset)
        for key, weight in head.named_parameters():
            is_table = isinstance(head.get_submodule(key.rpartition(".")[0]), nn.EmbeddingBag)  # new rows come last
            if weight.requires_grad and key in old and _fits(old[key], weight, is_table=is_table, more_tags=more_tags):
                weight[tuple(map(slice, old[key].shape))] = old[key]


def _weights_but_the_heads(tagger: Tagger) -> dict[str, Tensor]:
    of_heads = tuple(f"{name}_head." for name in tagger.heads)
    return {key: weight for key, weight in tagger.state_dict().items() if not key.startswith(of_heads)}


def _tokenizers(tagger: Tagger) -> list[str]:
    features = (embedder.features for embedder in tagger.all_embedders())
    return [each.tokenizer_json for each in features if isinstance(each, PieceFeatures | PieceBagFeatures)]


def _fits(old: Tensor, new: Tensor, *, is_table: bool, more_tags: int) -> bool:
    if old.dim() != new.dim():
        return False
    growth = [after - before for before, after in zip(old.shape, new.shape, strict=True)]
    return growth[0] >= 0 and not any(growth[1:]) if is_table else set(growth) <= {0, more_tags}
