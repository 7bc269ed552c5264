"""Tiny encoders with each family of tokenizer, so that no test downloads anything."""

from tests.paths import RAW


def save_tiny_transformer(family, folder, layers=1):
    import transformers as hf

    tokenizer_class, config_class = {
        "wordpiece": (hf.BertTokenizer, hf.BertConfig),
        "byte_level": (hf.RobertaTokenizer, hf.RobertaConfig),
        "sentencepiece": (hf.XLMRobertaTokenizer, hf.XLMRobertaConfig),
    }[family]
    text = [*RAW.read_text().splitlines()[:300], "[SEP] <pad> </s> < > [ ] /"]
    tokenizer = tokenizer_class().train_new_from_iterator([text], 400, show_progress=False)
    sizes = {"hidden_size": 16, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 16}
    config = config_class(
        vocab_size=len(tokenizer), max_position_embeddings=34, pad_token_id=tokenizer.pad_token_id, **sizes
    )
    tokenizer.backend_tokenizer.enable_padding(pad_id=tokenizer.pad_token_id, length=20)
    tokenizer.save_pretrained(folder)
    hf.AutoModel.from_config(config).half().save_pretrained(folder)
    return str(folder)
