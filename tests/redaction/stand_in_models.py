"""Models whose answers are known. Each misses a name outside its frames, so the redactor must do the rest."""

import re
from dataclasses import replace

import numpy as np

from seqvat import TagSet, Tokenizer
from seqvat.data.segmenters import Sentences
from seqvat.data.spans import Span, from_spans, to_spans
from seqvat.inference.description import Description
from seqvat.inference.readings import Reading
from seqvat.redaction.redactor import RedactingPredictor

TAGS = TagSet(["ORG", "PER"], "IOB2")
KNOWN_WORDS = ["the", "will", *(f"filler{letter}{other}" for letter in "abcdef" for other in "abcdefghij"), "Monday"]
KNOWN_WORDS += ["rose", "price", "mark", "may", "said", "woman"]
_BEFORE_A_NAME = re.compile(r"(?:^|(?:that|by|heard|and|met|Yesterday|spokesman ,|Kowalski ,|Agent|Witness|Tenant) )$")
_AFTER_A_NAME = ("said", "signed", "agreed", "paid")


def _predictor(read, **description):
    held_out = [("PER", [{"PER": n / 100}], n) for n in range(1, 100)]
    parts = Description(
        tokenizer=Tokenizer("standard"), segmenter=Sentences(), tagset=TAGS, held_out=held_out, words=KNOWN_WORDS
    )
    return RedactingPredictor(replace(parts, **description), lambda sentences, top_k: list(map(read, sentences)))


def model_of(chances, **description):
    """It gives the words after "Dr" these probabilities of being a person, and knows that Tolan is a firm."""

    def read(sentence):
        marginals = np.zeros((len(sentence), len(TAGS)))
        for place, word in enumerate(sentence.words):
            chance = chances.get(word, 0) * ("Dr" in sentence.words[max(0, place - 2) : place])
            tag = "B-PER" if sentence.words[place - 1] == "Dr" else "I-PER"
            marginals[place, [0, TAGS.index[tag]]] = 1 - chance, chance
            marginals[place, 1] = 2 * (word == "Tolan")
        tags = TAGS.decode(marginals.argmax(1))
        return Reading(tags, dict.fromkeys(to_spans(tags), 0.9), marginals=marginals)

    return _predictor(read, **description)


def news_model(**description):
    """It finds a run of capitalised words that is all of a sentence, or stands beside a word such as "said"."""

    def read(sentence):
        words, spans = sentence.words, []
        shapes = "".join("X" if word[0].isupper() and word != "Yesterday" else "x" for word in words)
        for run in re.finditer("XX+", shapes):
            before, after = " ".join([*words[: run.start()], ""]), words[run.end() : run.end() + 1]
            if (_BEFORE_A_NAME.search(before) and (before or not after)) or set(after) & set(_AFTER_A_NAME):
                spans.append(Span(*run.span(), "PER"))
        return Reading(from_spans(spans, len(words)), dict.fromkeys(spans, 0.9))

    return _predictor(read, **description)
