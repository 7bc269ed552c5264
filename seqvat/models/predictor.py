"""An archive, ready to tag: in NumPy where the model allows it, and otherwise in torch."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqvat.common.plugins import import_plugins
from seqvat.data.sentence import Sentence
from seqvat.inference.base_predictor import BasePredictor, Reading
from seqvat.models.archive_file import ArchiveFile
from seqvat.models.numpy_model import NumpyModel

if TYPE_CHECKING:
    from seqvat.models.archive import Archive
    from seqvat.models.tagger import Tagger


class Predictor(BasePredictor):
    """A trained model, ready to tag. `seqvat.load` makes one."""

    def __init__(self, archive: "Archive | NumpyModel") -> None:
        super().__init__(
            archive.tokenizer,
            archive.vocabulary.tags,
            archive.columns,
            segmenter=archive.segmenter,
            example=archive.example,
            heads=archive.heads,
            glossary=archive.vocabulary.glossary,
            rules=archive.vocabulary.lexicon.rules,
        )
        self.stored = archive
        """Its config, vocabulary and split are there without torch."""

    @cached_property
    def archive(self) -> "Archive":
        """The model in torch. Once it has been asked for it does the tagging, since it may have been changed."""
        stored = self.stored
        return _in_torch(stored.file, stored.device) if isinstance(stored, NumpyModel) else stored

    @cached_property
    def tagger(self) -> "Tagger":
        """The torch network of `archive`."""
        return self.archive.tagger

    def read(self, sentences: Sequence[Sentence], top_k: int = 0) -> list[Reading]:
        if isinstance(self.stored, NumpyModel) and vars(self).keys().isdisjoint({"archive", "tagger"}):
            return self.stored.read(sentences, top_k)
        from seqvat.models.torch_reading import read_sentences

        return read_sentences(self.tagger, sentences, top_k)


def load(
    model: str | Path,
    *,
    device: str = "auto",
    overrides: str | Mapping[str, Any] = "",
    include_package: str | Iterable[str] = (),
) -> Predictor:
    """Load `model.tar.gz`, or the folder of the run that wrote it."""
    import_plugins(include_package)
    file = ArchiveFile.read(model)
    in_numpy = None if overrides else NumpyModel.if_possible(file, device)
    return Predictor(in_numpy or _in_torch(file, device, overrides))


def _in_torch(file: ArchiveFile, device: str, overrides: str | Mapping[str, Any] = "") -> "Archive":
    from seqvat.models.archive import Archive
    from seqvat.modules.devices import choose_device

    target = choose_device(device)
    archive = Archive.from_file(file, overrides)
    archive.tagger.to(target)
    return archive
