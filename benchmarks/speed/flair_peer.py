"""Flair at the paper's sizes, for paper_model.py. It runs in Flair's own environment and obeys one word a line."""

import json
import sys
import tempfile

import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import CharacterEmbeddings, OneHotEmbeddings, StackedEmbeddings
from flair.models import SequenceTagger


def dictionary(items: list[str]) -> Dictionary:
    result = Dictionary()
    for item in items:
        result.add_item(item)
    return result


def labelled(words: list[str], spans: list[tuple[int, int, str]]) -> Sentence:
    sentence = Sentence(words)
    for start, end, label in spans:
        sentence[start:end].add_label("ner", label)
    return sentence


def main() -> None:
    task = json.loads(sys.stdin.readline())
    with tempfile.NamedTemporaryFile() as file:
        dictionary(sorted(set("".join(task["words"])))).save(file.name)
        characters = CharacterEmbeddings(file.name, char_embedding_dim=32, hidden_size_char=32)
    embeddings = StackedEmbeddings([OneHotEmbeddings(dictionary(task["words"]), embedding_length=300), characters])
    types = dictionary(task["types"])
    types.remove_item("<unk>")
    types.add_unk, types.span_labels = False, True
    tagger = SequenceTagger(
        embeddings, types, "ner", hidden_size=256, rnn_layers=2, tag_format="BIO", reproject_embeddings=False
    )
    optimizer = torch.optim.Adam(tagger.parameters())
    train, test = [labelled(*each) for each in task["train"]], [Sentence(words) for words in task["test"]]
    for command in sys.stdin:
        if command.strip() == "tag":
            tagger.eval().predict(test, mini_batch_size=64)
        for start in range(0, len(train) if command.strip() == "train" else 0, 64):
            batch = train[start : start + 64]
            optimizer.zero_grad()
            tagger.train().forward_loss(batch)[0].backward()
            optimizer.step()
            for sentence in batch:
                sentence.clear_embeddings()
        print("done", flush=True)


if __name__ == "__main__":
    main()
