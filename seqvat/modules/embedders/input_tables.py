"""The tokenizer and the input table of a Hugging Face or Model2Vec model, read without building its network."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from seqvat.common.errors import ConfigError
from seqvat.data.pieces import parse_tokenizer
from seqvat.modules.embedders.transformer import fast_tokenizer, loading, pretrained_network

_FOLDERS = ("", "0_StaticEmbedding/")  # sentence-transformers may keep a static model in the second
_STATIC_TABLES = ("embeddings", "embedding.weight")
_TABLE_ENDINGS = tuple(f"{name}.weight" for name in "word_embeddings tok_embeddings embed_tokens wte shared".split())


def read_tokenizer(model_name: str) -> str:
    """Return the tokenizer, as the JSON of the `tokenizers` library."""
    path = _find(model_name, "tokenizer.json")
    if not path:
        return fast_tokenizer(model_name).backend_tokenizer.to_str()
    try:
        return parse_tokenizer(path.read_text(encoding="utf-8")).to_str()
    except Exception as error:  # the library raises nothing narrower
        raise ConfigError(f"{path} is damaged ({error})", key="model_name") from error


def read_table(model_name: str) -> Tensor:
    """(V, D) A row for each piece, in the precision that it was stored in."""
    with loading(model_name):
        try:
            table = _stored_table(model_name)
        except SafetensorError as error:
            raise ValueError(f"its weights are damaged ({error})") from error
        return _table_of_the_network(model_name) if table is None else table


def _stored_table(model_name: str) -> Tensor | None:
    path = _find(model_name, "model.safetensors")
    index = None if path else _find(model_name, "model.safetensors.index.json")
    if index:
        shards = json.loads(index.read_bytes())["weight_map"]
        path = next((_find(model_name, shard) for name, shard in shards.items() if _is_table(name)), None)
    if not path:
        return None
    with safe_open(path, "pt") as tensors:
        names = tensors.keys()
        name = next(filter(_is_table, names), None)
        if not name:
            return None
        table: Tensor = tensors.get_tensor(name)
        # Model2Vec may let several pieces share a row.
        return table[tensors.get_tensor("mapping").long()] if "mapping" in names else table


def _table_of_the_network(model_name: str) -> Tensor:
    """Return the input table by loading the whole network. That is slow, but reads any format and any name."""
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(model_name, trust_remote_code=False)
    network = pretrained_network(model_name, config)
    return network.get_input_embeddings().weight.detach()


def _is_table(name: str) -> bool:
    return name in _STATIC_TABLES or name.endswith(_TABLE_ENDINGS)


def _find(model_name: str, file: str) -> Path | None:
    """Return the path of a file of a model's folder or of the hub, or None if there is none."""
    from transformers.utils import cached_file

    for folder in _FOLDERS:
        try:
            path = cached_file(model_name, folder + file)
            if path:
                return Path(path)
        except (OSError, ValueError):
            continue
    return None
