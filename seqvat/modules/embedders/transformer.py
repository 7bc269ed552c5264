"""Hugging Face encoders."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import torch
from annotated_types import Ge
from torch import Tensor

from seqvat.common.errors import ConfigError, needs_extra
from seqvat.common.local_paths import stand_in_for
from seqvat.common.schema import Count, Positive, PositiveInt, Rate
from seqvat.data.pieces import PieceFeatures
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs, pad_rows, unpad_rows
from seqvat.modules.embedders.base import TokenEmbedder


class Transformer(TokenEmbedder):
    """Holds an encoder and its tokenizer, which an archive can rebuild without the hub."""

    sees_context = True
    features: PieceFeatures
    int8 = False
    """Whether an archive's graph multiplies the encoder's matrices in whole numbers."""

    def __init__(
        self, *, vocabulary: Vocabulary, model_name: str, max_length: Annotated[int, Ge(8)] = 256, context: Count = 0
    ) -> None:
        from transformers import AutoConfig
        from transformers.initialization import no_init_weights

        super().__init__()
        saved = vocabulary.remember(f"pretrained_transformer:{stand_in_for(model_name)}", lambda: _describe(model_name))
        # Only an architecture that ships with transformers is built: a stored config cannot name code.
        settings = {key: value for key, value in saved["config"].items() if "implementation" not in key}
        config = AutoConfig.for_model(**settings | {"auto_map": {}})
        with no_init_weights():
            self.model = auto_class(config).from_config(config, dtype=torch.float32, trust_remote_code=False)
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = _NoPooler()
        positions = getattr(config, "max_position_embeddings", 0) - 2  # RoBERTa spends two on its padding offset
        self.features = PieceFeatures(
            **saved["pieces"], max_length=min(max_length, positions) if positions > 0 else max_length, context=context
        )
        self.mask_piece: int = saved["mask_piece"]
        self.is_causal: bool = saved.get("is_causal", False)
        self.model_name = model_name
        self.hidden_size: int = config.hidden_size

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        weights = pretrained_network(self.model_name, self.model.config, dtype=torch.float32).state_dict()
        # LoRA wraps a layer, which renames its weights. Its own, and any that a subclass has added, stay as they are.
        names = {name: name.replace(".base_layer.", ".") for name in self.model.state_dict()}
        self.model.load_state_dict({name: weights[old] for name, old in names.items() if old in weights}, strict=False)


@dataclass(frozen=True, kw_only=True)
class Lora:
    """Low-rank updates to the layers whose names end in one of `modules`, or with null to every linear layer.

    An update has the given `rank`, and is scaled by `alpha` / `rank`.
    """

    rank: PositiveInt = 8
    alpha: Positive = 16.0
    dropout: Rate = 0.0
    modules: Sequence[str] | None = None

    def add_to(self, network: torch.nn.Module) -> None:
        """Add the updates to a network, and freeze the rest of it."""
        with needs_extra("lora"):
            import peft

        targets = list(self.modules) if self.modules else "all-linear"
        settings = peft.LoraConfig(
            r=self.rank, lora_alpha=self.alpha, lora_dropout=self.dropout, target_modules=targets
        )
        try:
            peft.inject_adapter_in_model(settings, network)
        except ValueError as error:
            raise ConfigError(str(error).splitlines()[0], key="lora.modules") from None


@TokenEmbedder.register("pretrained_transformer")
class PretrainedTransformer(Transformer):
    """A Hugging Face encoder, by hub name or folder. A word's vector is that of one of its pieces.

    With `word_piece` "auto" that is the first, or the last if the model reads only from left to right, as GPT-2 does.
    It also reads up to `context` pieces on each side of a sentence, from the same document. Longer input than
    `max_length` pieces is read in overlapping windows. Word dropout puts the mask token in place of a word's pieces.
    Without `trainable_table`, the vectors of the pieces stay as they are, which saves time and memory.
    `frozen_layers` keeps those and so many of the lowest layers as they are. With `lora`, only its updates are trained.
    With `int8` the finished model tags in whole numbers on a CPU, which is faster and may change a few spans.
    """

    def __init__(
        self,
        *,
        trainable: bool = True,
        trainable_table: bool = True,
        lr: Positive | None = 5e-5,
        word_piece: Literal["auto", "first", "last"] = "auto",
        frozen_layers: Count = 0,
        lora: Lora | None = None,
        int8: bool = False,
        **encoder: Any,
    ) -> None:
        super().__init__(**encoder)
        if word_piece == "last" or (word_piece == "auto" and self.is_causal):
            self.features = replace(self.features, last_piece=True)
        self.model.requires_grad_(trainable)
        self.model.get_input_embeddings().requires_grad_(trainable and trainable_table)
        if lora and not trainable:
            raise ConfigError("its updates are trained, so `trainable` must be true", key="lora")
        if lora:
            lora.add_to(self.model)
        if frozen_layers:
            self._freeze_below(frozen_layers)
        self.trainable = trainable
        self.int8 = int8
        self.output_dim = self.hidden_size
        self.lr = lr

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        pieces = inputs["pieces"]
        if hidden is not None:
            pieces = pieces.masked_fill(hidden[inputs["owners"]] & inputs["is_word"], self.mask_piece)
        return self.model.get_input_embeddings()(pieces)

    def compose(self, vectors: Tensor, inputs: Inputs) -> Tensor:
        mask = inputs["mask"]
        states: Tensor = self.model(inputs_embeds=pad_rows(vectors, mask), attention_mask=mask.long())[0]
        return unpad_rows(states, mask).index_select(0, inputs["first"])

    def row_words(self, inputs: Inputs) -> Tensor:
        return inputs["owners"]

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and self.trainable)

    def _freeze_below(self, count: int) -> None:
        """Freeze the lowest layers, and all the weights that come before them, which are the embeddings."""
        depth = self.model.config.num_hidden_layers
        stacks = (each for each in self.model.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == depth)
        layers = next(stacks, ())
        if count > len(layers):
            raise ConfigError(
                f"{self.model_name} has {len(layers)} layers with weights of their own", key="frozen_layers"
            )
        last_frozen = list(layers[count - 1].parameters())[-1]
        for weight in self.model.parameters():
            weight.requires_grad_(False)
            if weight is last_frozen:
                break


class _NoPooler(torch.nn.Module):
    """Some networks call their pooler without asking whether they have one."""

    def forward(self, states: Tensor, *_: Any, **__: Any) -> Tensor:
        return states


def pretrained_network(model_name: str, config: Any, **options: Any) -> Any:
    """Load a pretrained network. One that lacks weights is refused, since transformers would make them up."""
    with loading(model_name):
        network, report = auto_class(config).from_pretrained(
            model_name, trust_remote_code=False, output_loading_info=True, **options
        )
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    if missing:
        raise ConfigError(f"{model_name} lacks {len(missing)} of its weights, such as {missing[0]}", key="model_name")
    return network


def _describe(model_name: str) -> dict[str, Any]:
    """Return all that an archive needs, beside the weights, to rebuild this model offline."""
    from transformers import AutoConfig

    with loading(model_name):
        config = AutoConfig.from_pretrained(model_name, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise ConfigError(f"{model_name} is an encoder-decoder; name an encoder", key="model_name")
    tokenizer = fast_tokenizer(model_name)
    tokenizer.backend_tokenizer.no_padding()  # some are saved to pad every text, which is no part of its frame
    probe = tokenizer.backend_tokenizer.encode("a")
    inside = [position for position, added in enumerate(probe.special_tokens_mask) if not added]
    unknown = tokenizer.unk_token_id or 0
    return {
        "config": json.loads(config.to_json_string(use_diff=False)) | {"_name_or_path": ""},
        "mask_piece": unknown if tokenizer.mask_token_id is None else tokenizer.mask_token_id,
        "is_causal": _is_causal(config),
        "pieces": {
            "tokenizer_json": tokenizer.backend_tokenizer.to_str(),
            "opening": probe.ids[: inside[0]],
            "closing": probe.ids[inside[-1] + 1 :],
            "special": tokenizer.all_special_ids,
            "unknown": unknown,
        },
    }


def fast_tokenizer(model_name: str) -> Any:
    from transformers import AutoTokenizer

    with loading(model_name):
        tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
    if not tokenizer.is_fast:
        raise ConfigError(f"{model_name} has no tokenizer that the tokenizers library can run", key="model_name")
    # From a folder with no tokenizer files, transformers makes up a tokenizer that knows its marks and no word.
    if len(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)) <= 1:
        raise ConfigError(f"{model_name} has no tokenizer files. Save its tokenizer there too.", key="model_name")
    return tokenizer


def auto_class(config: Any) -> Any:
    """Return the class that loads only a model's encoder. For T5 and its kin, `AutoModel` would add a decoder."""
    from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding

    return AutoModelForTextEncoding if type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING else AutoModel


def _is_causal(config: Any) -> bool:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    only_generates = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and type(config) not in MODEL_FOR_MASKED_LM_MAPPING
    return only_generates or getattr(config, "is_decoder", False)


@contextmanager
def loading(model_name: str) -> Iterator[None]:
    """Silence the report of unused pretraining heads, and shorten the hub's errors."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot load {model_name}: {str(error).splitlines()[0]}", key="model_name") from error
    finally:
        logging.set_verbosity(verbosity)
