"""Check `seqvat annotate` against a real llama.cpp server. The model is tiny, so this tests the protocol alone.

It needs `pip install gguf`, and `llama-server`, which conda-forge's llama.cpp has.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from seqvat.common.config import LIBRARY
from seqvat.common.logs import log_to_stderr
from seqvat.teaching.annotating import annotate_texts, read_examples, read_texts
from seqvat.teaching.schema import Schema
from seqvat.teaching.teacher import CachingTeacher

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(folder: Path, path: Path) -> None:
    config, tokenizer, template = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    pieces, marks = tokenizer["model"]["vocab"], {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(pieces, key=pieces.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in marks else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(template["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, and not halves
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def wait_for(server: subprocess.Popen, url: str) -> None:
    while server.poll() is None:
        with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
            return
        time.sleep(0.5)
    raise SystemExit("llama-server did not start")


def check(url: str) -> None:
    texts = list(read_texts(LIBRARY / "cooking/unlabeled.txt"))[:4]
    settings = {"type": "chat", "model": "smol", "batch_size": 2, "num_examples": 2, "max_answer_tokens": 200}
    schema, examples = Schema.read(["food", "method"]), read_examples(LIBRARY / "cooking/dev.conll")
    first, again = (CachingTeacher(settings, schema, base_url=f"{url}/v1", examples=examples) for _ in range(2))
    records, _ = annotate_texts(first, texts)
    print(*(f"{each['text']}: {each['tags']}" for each in records), sep="\n")
    assert first.spending.is_exact, "the server's own counts were not read"
    assert again.estimate(each["text"] for each in records).sentences == 0, "an answer was not cached"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server", help="the program")
    program = parser.parse_args().server
    folder = Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, log_to_stderr():
        write_gguf(folder, model := Path(scratch, "model.gguf"))
        os.environ["XDG_CACHE_HOME"] = scratch
        command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(server, url := f"http://127.0.0.1:{port}")
                check(url)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
