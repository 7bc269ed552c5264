import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import seqvat
from seqvat.data import trigram_index
from seqvat.data.catalogue import Catalogue, _NamesOfType
from seqvat.data.glossary import Glossary
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.name_forms import Agreement
from seqvat.data.sentence import Sentence, Source
from seqvat.data.spans import Span
from seqvat.formats.lexicons import read_lexicon
from tests import workplaces
from tests.paths import FIXTURES

RECORDS = FIXTURES / "records"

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
    Catalogue([Entries("ill").with_phrases(ILLS.items())]).link(text, spans)
    return [span["kb_id"] for span in spans]


@pytest.mark.parametrize("postings", [10**6, 40], ids=["exact", "pruned"])
def test_the_nearest_entry_is_that_of_tf_idf(monkeypatch, postings):
    monkeypatch.setattr(trigram_index, "_POSTINGS", postings)
    chance = random.Random(0)
    names = [" ".join("".join(chance.choices("abcdef", k=5)) for _ in range(2)) for _ in range(300)]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True)
    vectors, index = vectorizer.fit_transform(names), trigram_index.TrigramIndex(names)
    for query in (name[1:] for name in names[:50]):
        cosines = (vectors @ vectorizer.transform([query]).T).toarray().ravel()
        if set(vectorizer.build_analyzer()(query)) <= vectorizer.vocabulary_.keys():
            assert index.nearest(query, 1) == [(np.argmax(cosines), pytest.approx(cosines.max(), abs=1e-5))]


def test_spelling_may_differ_and_what_is_like_nothing_gets_none():
    quotes = ["MENIERE'S DISEASES", "dyskinesia, tardive", "C++", "C", "flu", "?"]
    assert linked(" ".join(quotes), *quotes) == ["D4", "D1", "L2", "L1", None, None]


def ids_of(name, entries, mentions=None):
    catalogue = Catalogue([Entries("x").with_phrases(entries)], {"x": mentions} if mentions else {})
    return list(catalogue.look_up(name, "x").ids)


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("NORVALE MILLS", "Norvale Mills"),
        ("Norvale-Mill", "Norvale Mills"),
        ("Tolan, Mira", "Mira Tolan"),
        ("Walmart", "Wal-Mart"),
        ("the Quill Company", "Quill Company"),
        ("Quill", "Quill Co., Ltd."),
        ("Quill Limited", "Quill Ltd"),
        ("Quill S.A.", "Quill"),
        ("Brant & Veldt", "Brant and Veldt"),
        ("Parkinson disease", "Parkinson’s disease"),
        ("Sao Paulo", "São Paulo"),
        ("plant12", "Plant 12"),
    ],
)
def test_a_form_of_the_same_name_has_its_id(name, entry):
    assert ids_of(name, [(entry, "1"), ("Elwick", "2")]) == ["1"]


OTHER_THINGS = [
    ("South Korea", "North Korea"),
    ("Korea", "North Korea"),
    ("South Sudan", "Sudan"),
    ("Manchester City", "Manchester"),
    ("Ireland", "Iceland"),
    ("Australia", "Austria"),
    ("Nigeria", "Niger"),
    ("Mira Nolan", "Mira Tolan"),
    ("Quill Inc", "Quill Ltd"),
    ("Ashby Fund III", "Ashby Fund II"),
    ("Ashby Fund", "Ashby Fund II"),
    ("ashby fund iii", "ashby fund"),
    ("Louis XXVIII", "Louis XXVII"),
    ("Plant 1 Line 2", "Plant 2 Line 1"),
    ("Valve 1.5", "Valve 15"),
    ("Valve 1 5", "Valve 15"),
    ("hepatitis c", "hepatitis b"),
    ("Visual C#", "Visual C++"),
    ("grade A-", "grade A"),
    ("AIDS", "AID"),
    ("राम नगर", "रमा नगर"),
]


@pytest.mark.parametrize(
    ("name", "entry"), [*OTHER_THINGS, ("milk chocolate", "chocolate milk"), ("Johnston", "Johnson")]
)
def test_a_name_that_the_catalogue_lacks_has_no_id(name, entry):
    assert ids_of(name, [(entry, "1"), ("Elwick", "2")]) == []


ROOTS = ["bradycard", "hypotherm", "leukopen", "neutropen", "tachycard", "thrombocytopen"]
LISTED = [(f"{root}ia", root) for root in [*ROOTS, "pancytopen"]]


def test_labelled_mentions_show_whether_a_respelt_name_is_the_same():
    assert ids_of("pancytopenic", LISTED) == []
    assert ids_of("pancytopenic", LISTED, {f"{root}ic": root for root in ROOTS}) == ["pancytopen"]
    assert ids_of("pancytopenic", LISTED, {f"{root}ic": root for root in ROOTS[:2]}) == []
    assert ids_of("pancytopenic", LISTED, {f"{root}ic": f"not {root}" for root in ROOTS}) == []


def test_near_matches_follow_what_the_catalogues_other_names_show(monkeypatch):
    monkeypatch.setattr("seqvat.data.catalogue._best_threshold", lambda gains: 0.0)
    ills = ["fibrosis", "necrosis", "carcinoma"]
    entries = [(f"{organ} {ill}", f"{organ} {ill}") for organ in ("liver", "lung") for ill in [*ills, "infarction"]]
    entries += [(ill, ill) for ill in [*ills, "embolism"]]
    mentions = {f"hepatic {ill}": f"liver {ill}" for ill in ills} | {"severe fibrosis": "fibrosis"}
    assert ids_of("hepatic infarction", entries, mentions) == ["liver infarction"]
    assert ids_of("sudden embolism", entries, mentions) == ["embolism"]
    assert ids_of("renal infarction", entries, mentions) == []
    assert ids_of("lung embolism", entries, mentions) == []


@pytest.mark.parametrize(("name", "entry"), OTHER_THINGS)
def test_no_threshold_lets_other_numbers_or_words_through(monkeypatch, name, entry):
    monkeypatch.setattr(_NamesOfType, "_thresholds", dict.fromkeys(Agreement, 0.0))
    assert ids_of(name, [(entry, "1")], {"Elwick": "2"}) == []


def test_a_name_of_several_entries_has_their_ids():
    entries = [("Quill Ltd", "1"), ("Quill Inc", "2"), ("Paris", "3"), ("Paris", "4"), ("Ashby", "5")]
    assert ids_of("Quill", entries) == ["1", "2"]
    assert ids_of("Quill Inc.", entries) == ["2"]
    assert ids_of("PARIS", entries) == ids_of("Paris", entries, {"Paris": "3"}) == ["3", "4"]
    assert ids_of("Ashby", entries, {"Ashby": "6"}) == ["6"]


def test_a_phrase_that_is_labelled_with_two_ids_keeps_both_unless_one_is_rare():
    def labelled(text, id):
        return Sentence([text], source=Source(text=text, kb_ids={Span(0, len(text), "x"): id}))

    uses = [("Paris", "1")] * 3 + [("Paris", "2")] + [("Oslo", "3")] * 20 + [("Oslo", "4")]
    mentions = Glossary.collect([labelled(*use) for use in uses]).mentions["x"]
    assert (ids_of("Paris", [], mentions), ids_of("Oslo", [], mentions)) == (["1", "2"], ["3"])


def test_firms_that_a_models_catalogue_lacks_or_has_twice(model):
    firms = seqvat.load(model).extended(rules=[RECORDS / "catalogue_rules.csv", RECORDS / "catalogue.csv"])
    texts = [*(RECORDS / "catalogue_predict.txt").read_text().splitlines(), "Norvale Mills", "Dunmore Bank"]
    spans = [span for each in firms.predict_batch(texts) for span in each["spans"] if span["label"] == "ORG"]
    assert [span["kb_id"] for span in spans] == [None, None, None, None, "B2"]
    assert [span.get("kb_candidates") for span in spans] == [None, None, None, ["F1", "F2"], None]
    assert all(0.4 < span["kb_similarity"] < 1 for span in spans[:3])


def test_places_that_a_list_lacks_or_has_twice(write):
    lexicon = read_lexicon([str(RECORDS / "LOC.csv")]).extended_by(read_lexicon([write("name,id\nIran,X", "LOC.csv")]))
    text = (RECORDS / "catalogue_places.txt").read_text() + "Niger, Iran"
    names = ["South Korea", "Australia", "Nigeria", "Iraq", "Slovenia", "Paris", "Niger", "Iran"]
    spans = [{"label": "LOC", "text": name, "end": text.rindex(name) + len(name)} for name in names]
    Catalogue(Lexicon.from_json(lexicon.to_json()).lists).link(text, spans)
    assert [span["kb_id"] for span in spans] == [None] * 6 + ["NE", None]
    assert [span["kb_candidates"] for span in spans if "kb_candidates" in span] == [["FR-75", "US-TX-1"], ["X", "IR"]]


def test_an_abbreviation_takes_the_id_of_its_long_form_in_the_same_text():
    assert linked("TD is rare. We saw tardive dyskinesia (TD) twice.", "TD") == ["D1"]
    assert linked("Tay-Sachs disease (TSDS) is rare, TSDS is.", "Tay-Sachs disease", "TSDS") == ["D2", "D2"]
    assert linked("TD is rare.", "TD") == ["D3"]
    assert linked("TD is rare. We saw tic douloureux (TD) twice.", "TD") == [None]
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
        Entries("ORG", False, ["Norvale", "Tolan"], [], ["007", ""], [])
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
