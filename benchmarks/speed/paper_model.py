"""The paper's model on CoNLL-2003: training and tagging speed beside Flair and a bare BiLSTM, and SeqVAT's cost."""

import argparse
import json
import random
import subprocess
from collections.abc import Callable
from pathlib import Path

import torch

from seqvat import Predictor, Sentence
from seqvat.data.spans import to_spans
from seqvat.models.archive import Archive
from seqvat.training.corpus import Corpus
from seqvat.training.distributed import World
from seqvat.training.experiment import Experiment, assemble_config
from seqvat.training.run import build_trainer
from seqvat.training.streams import DataLoader
from seqvat.training.trainer import Trainer

from benchmarks.shared.corpora import CONFIGS
from benchmarks.shared.timing import in_turn

STEPS, FLAIR_STEPS, TAGGED = 12, 3, 1000


def build(name: str, corpora: Path, corpus: Corpus | None = None) -> tuple[Trainer, Corpus]:
    paths = {"train_data_path": "eng.train.gz", "validation_data_path": "eng.testa"}
    patch = {key: corpora / "conll2003" / file for key, file in paths.items()}
    experiment = Experiment.from_config(
        assemble_config(CONFIGS / f"paper/{name}.jsonnet", patch, {"test_data_path": None, "unlabeled_data_path": None})
    )
    corpus = corpus or Corpus.read(experiment)
    return build_trainer(experiment, corpus, Path(), World(torch.device("cpu"))), corpus


def start_flair(python: str, task: dict[str, object]) -> Callable[[str], None]:
    peer = subprocess.Popen(
        [python, Path(__file__).with_name("flair_peer.py")], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    print(json.dumps(task), file=peer.stdin, flush=True)

    def run(command: str) -> None:
        print(command, file=peer.stdin, flush=True)
        if "done\n" not in iter(peer.stdout.readline, ""):
            raise RuntimeError("Flair failed")

    return run


def count(sentences: list[Sentence]) -> int:
    return sum(map(len, sentences))


def typical_batches(corpus: Corpus, padding_noise: float) -> list[list[Sentence]]:
    """From all over the range of lengths, so that a few stand for an epoch."""
    stream = DataLoader(padding_noise=padding_noise).labelled(corpus.train, seed=0)
    epoch = sorted((next(stream) for _ in range(len(stream))), key=count)
    return [epoch[(2 * n + 1) * len(epoch) // (2 * STEPS)] for n in range(STEPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--flair-python", help="the interpreter of an environment with flair 0.15")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    baseline, corpus = build("baseline", arguments.corpora)
    seqvat, _ = build("seqvat", arguments.corpora, corpus)

    batches, tight = (typical_batches(corpus, padding_noise) for padding_noise in (DataLoader().padding_noise, 0))
    test, predictor = corpus.dev[:TAGGED], Predictor(Archive(baseline.tagger, corpus.tokenizer, {}))
    texts = [" ".join(sentence.words) for sentence in test]
    bare, full = torch.nn.LSTM(364, 256, 2, bidirectional=True), torch.randn(15, 64, 364, requires_grad=True)

    def train(trainer: Trainer, batches: list[list[Sentence]]) -> Callable[[], object]:
        return lambda: [trainer.players.update(0, [(batch, [])]) for batch in batches]

    work = {
        "train seqvat": (train(baseline, batches), sum(map(count, batches))),
        "train no padding noise": (train(baseline, tight), sum(map(count, tight))),
        "train with SeqVAT": (train(seqvat, batches), sum(map(count, batches))),
        "train bare BiLSTM": (lambda: [bare(full)[0].sum().backward() for _ in range(STEPS)], STEPS * 15 * 64),
        "tag seqvat": (lambda: predictor.predict_batch(texts), count(test)),
        "tag bare BiLSTM": (torch.no_grad()(lambda: [bare(full) for _ in range(STEPS)]), STEPS * 15 * 64),
    }
    if arguments.flair_python:
        sample = random.Random(0).sample(corpus.train, 64 * FLAIR_STEPS)  # Flair's trainer shuffles too
        vocabulary = baseline.tagger.vocabulary
        task = {"words": baseline.tagger.backbone.embedders["words"].features.words, "types": vocabulary.tags.labels}
        task |= {"train": [(s.words, to_spans(s.tags)) for s in sample], "test": [s.words for s in test]}
        flair = start_flair(arguments.flair_python, task)
        work |= {
            "train Flair": (lambda: flair("train"), count(sample)),
            "tag Flair": (lambda: flair("tag"), count(test)),
        }

    seconds = in_turn({name: function for name, (function, _) in work.items()}, rounds=arguments.rounds)
    rates = {name: words / seconds[name] for name, (_, words) in work.items()}
    for name, rate in sorted(rates.items()):
        print(f"{name:24} {rate:7,.0f} words/s   seqvat is {rates[name.split()[0] + ' seqvat'] / rate:.2f}x")


if __name__ == "__main__":
    main()
