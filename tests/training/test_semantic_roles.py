import json

import pytest

import seqvat
from seqvat import DataError, SeqvatError
from seqvat.testing import check_reader, tiny_config

CONLL_2005 = """\
Odo    NNP (S(NP*)  (PER*) -   -     (A0*)  (A0*)
wants  VBZ (VP*     *      01  want  (V*)   *
to     TO  (S(VP*   *      -   -     (A1*   *
give   VB  (VP*     *      08  give  *      (V*
up     RP  *)))))   *      -   -     *)     *)

Fine   JJ  (X*)     *      -   -

"""
CONLL_2012 = """\
#begin document (a/b); part 000
a/b 0 0 Odo   NNP (TOP(S(NP*) -    -  - Ann (PERSON) (ARG0*) (ARG0*) (1)
a/b 0 1 wants VBZ (VP*        want 01 1 Ann *        (V*)    *       -
a/b 0 2 to    TO  (S(VP*      -    -  - Ann *        (ARG1*  *       -
a/b 0 3 give  VB  (VP*        give 08 1 Ann *        *       (V*     -
a/b 0 4 up    RP  *))))))     -    -  - Ann *        *)      *)      -

#end document
"""


def written(folder, text, name="roles.txt"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(("text", "role"), [(CONLL_2005, "A"), (CONLL_2012, "ARG")], ids=["2005", "2012"])
def test_each_predicate_of_a_shared_tasks_file_is_a_record(text, role, tmp_path):
    first, second = check_reader("auto", written(tmp_path, text))
    assert first.words == second.words == ["Odo", "wants", "to", "give", "up"]
    assert first.tags == [f"B-{role}0", "O", f"B-{role}1", f"I-{role}1", f"I-{role}1"]
    assert second.tags == [f"B-{role}0", "O", "O", "O", "O"]
    assert second.columns == {"predicate": ["_", "_", "_", "PRED", "PRED"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONLL_2005.replace("-     *)     *)", "-     *      *)"), r"roles.txt:3: the bracket of A1 is never closed"),
        (CONLL_2005.replace("(A1* ", "*    "), r"roles.txt:5: '\*\)' closes a bracket that is not open"),
        (CONLL_2005.replace("TO  ", ""), r"roles.txt:3: this line has 7 columns"),
        ("- (A0*)\nwant (V*)\n- (A1*\n- *\n- *)\n", "the roles without the words"),
    ],
)
def test_a_damaged_file_is_refused_at_its_line(text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        check_reader("auto", written(tmp_path, text))


def marked_file(folder, mark="PRED", blank="_", name="roles.conll"):
    """One sentence with two predicates, so that only the marker tells the roles."""
    words = ["Odo", "ran", "and", "Ann", "sang", "."]
    blocks = [
        "".join(
            f"{word}\t{mark if t == verb else blank}\t{'B-ARG0' if t == verb - 1 else 'O'}\n"
            for t, word in enumerate(words)
        )
        for verb in (1, 4)
    ]
    return written(folder, "\n".join(blocks * 8), name)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    paths = dict.fromkeys(("train_data_path", "validation_data_path"), marked_file(folder))
    small = {
        "model.encoder": {"hidden_size": 16, "num_layers": 1},
        "trainer": {"max_steps": 80, "validation_interval": 80},
    }
    seqvat.train("srl", folder / "run", overrides=paths | small | {"trainer.optimizer.lr": 0.02})
    return folder / "run"


@pytest.mark.slow
def test_the_recipe_tags_a_text_for_the_predicate_that_is_given(run):
    model, text = seqvat.load(run), "Odo ran and Ann sang."
    for predicate, agent in (([4, 7], "Odo"), ([16, 20], "Ann")):
        spans = model.predict({"text": text, "predicate": predicate})["spans"]
        assert [(span["label"], span["text"]) for span in spans] == [("ARG0", agent)]
    for wrong in ([3, 4], [7, 4], [16, 99]):
        with pytest.raises(DataError, match="is not the start and end of any words"):
            model.predict({"text": text, "predicate": wrong})
    with pytest.raises(DataError, match=r"needs `predicate`.* \[start, end\]"):
        model.predict(text)


@pytest.mark.slow
def test_labelled_records_may_give_their_predicate_as_a_span(run):
    record = {
        "text": "Odo ran and Ann sang.",
        "predicate": [16, 20],
        "spans": [{"start": 12, "end": 15, "label": "ARG0"}],
    }
    assert seqvat.load(run).evaluate([record])["validation-metric"] == 1


@pytest.mark.slow
def test_other_markers_than_the_models_are_refused(run):
    with pytest.raises(DataError, match="`predicate` holds '0', and the model knows only 'PRED' and '_'"):
        seqvat.load(run).predict({"words": ["Odo", "ran"], "predicate": ["0", "1"]})


COLUMN = {"model.embedders.marker": {"type": "column", "column": "verb"}, "dataset_reader.extra_columns": {"verb": 1}}


@pytest.mark.slow
def test_a_model_tags_its_own_dev_file_and_takes_a_span_for_its_own_markers(tmp_path):
    file = marked_file(tmp_path, "1", "0")
    paths = {"train_data_path": file, "validation_data_path": file, "unlabeled_data_path": None}
    seqvat.train(tiny_config(COLUMN | paths), tmp_path / "run")
    model = seqvat.load(tmp_path / "run")
    seqvat.predict_files(model, file, tmp_path / "out.jsonl")
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert first["tags"] == model.predict({"words": first["words"], "verb": [4, 7]})["tags"]


def test_a_dry_run_refuses_raw_text_that_lacks_a_column(tmp_path):
    file = marked_file(tmp_path)
    config = tiny_config(COLUMN | {"train_data_path": file, "validation_data_path": file, "regularizers.it": "entropy"})
    with pytest.raises(SeqvatError, match=r"test\.conll.*needs the column 'verb'"):
        seqvat.train(config, tmp_path / "run", dry_run=True)


def test_an_unseen_value_of_an_open_column_is_reported_once(caplog):
    features = seqvat.ColumnFeatures("pos", ["JJ", "NN", "VB"])
    assert features([seqvat.Sentence(["a", "b"], columns={"pos": ["NN", "noun"]})] * 2)["ids"].tolist() == [2, 0] * 2
    assert caplog.text.count("`pos` holds 'noun', which training never saw") == 1
