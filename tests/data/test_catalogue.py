import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import seqvat
from seqvat.data import catalogue
from seqvat.data.catalogue import Catalogue
from seqvat.data.lexicon import Entries
from seqvat.formats.lexicons import read_lexicon
from tests import workplaces

ILLS = {
    "Tardive dyskinesia": "D1",
    "Tay-Sachs disease": "D2",
    "TD": "D3",
    "Ménière's disease": "D4",
    "C": "L1",
    "C++": "L2",
}


def linked(text, *quotes):
    spans = [{"label": "ill", "text": quote, "end": text.index(quote) + len(quote)} for quote in quotes]
    Catalogue([Entries("ill").with_phrases(ILLS)]).link(text, spans)
    return [span["kb_id"] for span in spans]


@pytest.mark.parametrize("postings", [10**6, 40], ids=["exact", "pruned"])
def test_the_nearest_entry_is_that_of_tf_idf(monkeypatch, postings):
    monkeypatch.setattr(catalogue, "_POSTINGS", postings)
    chance = random.Random(0)
    names = [" ".join("".join(chance.choices("abcdef", k=5)) for _ in range(2)) for _ in range(300)]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True)
    vectors, index = vectorizer.fit_transform(names), Catalogue([Entries("x", phrases=names, ids=names)])
    for query in (name[1:] for name in names[:50]):
        cosines = (vectors @ vectorizer.transform([query]).T).toarray().ravel()
        if set(vectorizer.build_analyzer()(query)) <= vectorizer.vocabulary_.keys():
            assert index.nearest(query, "x") == (names[np.argmax(cosines)], pytest.approx(cosines.max(), abs=1e-5))


def test_spelling_may_differ_and_what_is_like_nothing_gets_none():
    quotes = ["MENIERE'S DISEASES", "dyskinesia, tardive", "C++", "C", "flu", "?"]
    assert linked(" ".join(quotes), *quotes) == ["D4", "D1", "L2", "L1", None, None]


def test_a_faint_likeness_gives_a_similarity_and_no_id():
    id, similarity = Catalogue([Entries("ill").with_phrases(ILLS)]).nearest("tardy", "ill")
    assert id is None
    assert 0 < similarity < 0.4


def test_an_abbreviation_takes_the_id_of_its_long_form_in_the_same_text():
    assert linked("TD is rare. We saw tardive dyskinesia (TD) twice.", "TD") == ["D1"]
    assert linked("Tay-Sachs disease (TSDS) is rare, TSDS is.", "Tay-Sachs disease", "TSDS") == ["D2", "D2"]
    assert linked("TD is rare.", "TD") == ["D3"]
    assert linked("tardive dyskinesia (ES)", "tardive dyskinesia", "ES") == ["D1", None]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,name,label\n007,Norvale,ORG\n,Tolan,ORG\n"),
        ("ORG.csv", "id,company\n007,Norvale\n,Tolan\n"),
        ("a.jsonl", '{"label": "ORG", "pattern": "Norvale", "id": "007"}\n{"label": "ORG", "pattern": "Tolan"}'),
    ],
)
def test_a_lists_id_column_is_read(write, name, content):
    assert read_lexicon([write(content, name)], types=["ORG"]).lists == [
        Entries("ORG", False, ["Norvale", "Tolan"], [], ["007", ""])
    ]


def test_labelled_mentions_count_as_entries_and_extend_adds_more(tmp_path, write):
    records = workplaces.records(100, seed=0)
    for record in records:
        for span in record["spans"]:
            span["kb_id"] = record["text"][span["start"]] if span["label"] == "ORG" else None
    settings = workplaces.config(tmp_path, {"trainer.max_steps": 80, "model.heads.relations": None})
    model = seqvat.fit(records, records, config=settings)

    def ids(model):
        return [span.get("kb_id", "no key") for span in model.predict("Ada founded Norvale.")["spans"]]

    assert ids(model) == ["no key", "N"]
    assert ids(model.extended(lexicon=write("id,name\n1,Ada\n", "PER.csv"))) == ["1", "N"]
