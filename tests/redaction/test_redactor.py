import json
import os
import pickle

import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat import DataError, SeqvatError, redact_texts
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.serving.server import create_app
from tests import workplaces
from tests.redaction.stand_in_models import model_of, news_model

TEXT, MASKED = "Ada works for Quill Mills.", "[PER] works for [ORG]."


def test_too_few_spans_say_what_can_be_promised():
    held_out = [("PER", [{"PER": 0.4}], 0)] * 24
    with pytest.raises(DataError, match=r"24 held-out spans .* at most 0\.96\. Ask for recall=0\.96, .* 49 spans"):
        model_of({}, held_out=held_out).redact("Ann")
    assert model_of({}, held_out=held_out).redact("Ann", recall=0.96) == "Ann"


def test_a_higher_recall_masks_more_doubtful_words():
    model, text = model_of({"Ann": 0.9, "Lee": 0.2, "Bob": 0.01}), "Dr Ann Lee met Dr Bob at Tolan."
    assert model.redact(text, recall=0.5) == "Dr [PER] Lee met Dr Bob at [ORG]."
    assert model.redact(text, recall=0.7, types=["PER"]) == "Dr [PER] met Dr Bob at Tolan."
    assert model.redact(text, style="mask") == "Dr ███ ███ met Dr ███ at █████."


def test_repeats_and_rules_are_masked_and_pseudonyms_are_consistent():
    rules = Lexicon([Entries("MAIL", True, patterns=[r"\S+@\S+"])])
    model = model_of({"Ann": 0.9, "Lee": 0.9, "Bob": 0.1, "Rose": 0.1}, lexicon=rules)
    text = "ann\nlee and Bob wrote.\n\nDr Ann Lee met Dr Bob and Dr Rose.\n\nLee saw the rose, says a@b.org"
    expected = (
        "[PER_1] and [PER_2] wrote.\n\nDr [PER_1] met Dr [PER_2] and Dr [PER_3].\n\n[PER_1] saw the rose, says [MAIL_1]"
    )
    assert model.redact(text, style="pseudonym", types=["PER"]) == expected


def test_a_rule_that_loses_to_an_overlapping_one_masks_too():
    rules = Lexicon(
        [Entries("PHONE", True, patterns=[r"\d[\d ]{12,}\d"]), Entries("AT", True, patterns=[r"\d+ Elm Way"])]
    )
    assert (
        model_of({}, lexicon=rules).redact("Call 020 7946 0000 12 Elm Way now", patterns=False)
        == "Call [PHONE] [AT] now"
    )


def test_a_masked_name_is_masked_within_an_address():
    text = "Dr Núñez is anunez@example.org, or see https://example.org/staff/nunez or https://example.org/help"
    assert model_of({"Núñez": 0.9}).redact(text, patterns=False) == text.replace("Núñez", "[PER]").replace(
        "anunez", "[PER]"
    ).replace("nunez", "[PER]")


def test_python_an_export_and_the_server_agree(relation_model, cli, tmp_path):
    cli("export", relation_model, "--onnx", tmp_path)
    assert seqvat.load(relation_model).redact(TEXT) == seqvat.load(tmp_path).redact(TEXT) == MASKED
    assert "ada" not in seqvat.load(tmp_path).description.words  # or its repeats would pass for a common word
    with TestClient(create_app(seqvat.load(relation_model))) as client:
        assert client.post("/redact", json={"texts": [TEXT, ""]}).json() == {"texts": [MASKED, ""]}
        assert client.post("/redact", json={"texts": [TEXT], "recall": 0.9999}).status_code == 422


def test_dev_sets_the_threshold_but_not_by_text_that_trained(relation_model):
    model = seqvat.load(relation_model)
    unknown = [{"text": f"Dear Zed, {n} thanks.", "spans": [[5, 8, "PER"]]} for n in range(60)]
    assert "Zed" in model.redact("Dear Zed, 7 thanks.")
    assert "Zed" not in model.calibrated_on(unknown).redact("Dear Zed, 7 thanks.")
    assert pickle.loads(pickle.dumps(model.calibrated_on(unknown))).description.held_out != model.description.held_out
    with pytest.raises(DataError, match=r"^0 held-out spans"):
        model.calibrated_on(workplaces.records(200, seed=0)).redact(TEXT)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Mark Price", "We gave Price the price.", "We gave [PER] the price."),
        ("Mark Price", "mark price, or /home/price, or price2", "[PER], or /home/[PER], or [PER]"),
        ("Mark Price", "as mprice or #markprice or PriceReport", "as [PER] or #[PER] or [PER]"),
        ("Wei Li", "Li and li@work list", "[PER] and [PER]@work list"),
        ("Will Tolan", "Will it rain? We told Will we will.", "Will it rain? We told [PER] we will."),
        ("Ann Oman", "a woman, the Omans, oman82", "a woman, the [PER], [PER]"),
        ("Mira Tolan", "the tolanfamily, TOLAN's", "the [PER], [PER]'s"),
        ("Mira Tolan", "To\u200blan; To-\nlan; To- lan; Ｔｏｌａｎ", "[PER]; [PER]; [PER]; [PER]"),
        ("Mira Tolan", r"left.\ntolan, C:\new\tolan", r"left.\n[PER], C:\new\[PER]"),
        ("Li Tol", "\x1b[31mTol\x1b[0m, \n" + "a " * 36 + "To\r\n l", "\x1b[31m[PER]\x1b[0m, \n" + "a " * 36 + "[PER]"),
        ("Jörg Müller", "mueller; muller; Mu\u0308ller", "[PER]; [PER]; [PER]"),
        ("Jörg Müller", r"M&uuml;ller &amp; M\u00fcller, M=C3=BCl=" "\nler", "[PER] &amp; [PER], [PER]"),
        ("Jörg Müller", r"M%C3%BCller, M&amp;#252;ller, M\xfcller, M\303\274ller", "[PER], [PER], [PER], [PER]"),
    ],
)
def test_a_name_is_masked_in_its_variants_in_texts_before_and_after(name, text, expected):
    assert redact_texts(news_model(), [text, f"{name} said so.", text]) == [expected, "[PER] said so.", expected]


def test_a_name_in_a_script_without_spaces_is_masked_again(write):
    rules = write("label,regex\nPER,(?<=担当は)..\n", "rules.csv")
    assert redact_texts("patterns", ["担当は髙橋です", "昨日髙橋さんが橋に"], rules=rules) == [
        "担当は[PER]です",
        "昨日[PER]さんが橋に",
    ]


def test_pseudonyms_hold_across_texts_and_never_merge_two_people():
    texts = {
        "Kowalski left before A. Brandt.": "[PER_1] left before A. [PER_2].",
        "Anna Kowalski said so, and Peter Brandt agreed.": "[PER_3] said so, and [PER_2] agreed.",
        "Jan Kowalski said no. Kowalski, Jan left; so did Kowalski.": "[PER_4] said no. [PER_4] left; so did [PER_4].",
        "Ask ANNA KOWALSKI, or akowalski, not Peter Kowalski.": "Ask [PER_3], or [PER_3], not [PER_5].",
        "Lee Chan said it, and Chan Lee agreed.": "[PER_6] said it, and [PER_7] agreed.",
        "a.b@x.org, a-b@x.org, A.B@x.org": "[EMAIL_1], [EMAIL_2], [EMAIL_1]",
    }
    assert redact_texts(news_model(), list(texts), style="pseudonym") == list(texts.values())


@pytest.mark.parametrize("name", ["key.csv", "key.tsv", "key.json"])
def test_a_key_is_private_and_a_later_job_goes_on_from_it(tmp_path, name):
    key, model = tmp_path / name, news_model()
    redact_texts(model, ["Tolan left. Mira Tolan said so on +44 20 7946 0958."], key_file=key)
    later = redact_texts(model, ["Odo Brant said that Mira Tolan has +44 20 7946 0958."], key_file=key)
    assert later == ["[PER_2] said that [PER_1] has [PHONE_1]."]
    assert os.stat(key).st_mode & 0o777 == 0o600
    if name == "key.json":
        assert json.loads(key.read_text())["[PER_1]"] == "Mira Tolan"
    else:
        assert key.read_text().replace("\t", ",").splitlines()[:3] == [
            "pseudonym,name",
            "[PER_1],Mira Tolan",
            "[PHONE_1],'+44 20 7946 0958",
        ]


def test_a_key_replaces_no_other_file_and_needs_pseudonyms(write):
    notes = write("name,town\nAnn,Ashby\n", "notes.csv")
    with pytest.raises(DataError, match="not a table of pseudonyms"):
        redact_texts("patterns", ["a@b.org"], key_file=notes)
    with pytest.raises(SeqvatError, match="a key needs pseudonyms"):
        redact_texts("patterns", ["a@b.org"], key_file=notes, style="mask")


def test_patterns_are_on_by_default_and_can_be_chosen_or_overruled(write):
    text = "Mira Tolan said: jo@mail.my-firm.org, www.ours.org"
    assert news_model().redact(text, types=["PER"]) == "[PER] said: [EMAIL], [URL]"
    assert news_model().redact(text, patterns=False) == text.replace("Mira Tolan", "[PER]")
    assert redact_texts("patterns", [text], types=["URL"]) == [text.replace("www.ours.org", "[URL]")]
    ours = write("phrase,label\nwww.ours.org,O\n", "ours.csv")
    assert redact_texts("patterns", [text], rules=ours) == ["Mira Tolan said: [EMAIL], www.ours.org"]
    with pytest.raises(DataError, match="nothing would be masked"):
        redact_texts("patterns", [text], patterns=False)


def test_a_number_that_a_cue_gave_away_is_masked_without_it():
    assert redact_texts("patterns", ["So 555 0142 it is.", "Tel. 555 0142"]) == ["So [PHONE] it is.", "Tel. [PHONE]"]
    assert redact_texts("patterns", ["So 555 0142 it is."]) == ["So 555 0142 it is."]


def test_the_names_of_a_mails_headers_stay():
    model = model_of({"From": 0.9})
    assert model.redact("Dr\nFrom: x") == "Dr\nFrom: x" != model.redact("Dr From: x")


def test_the_server_masks_a_request_as_one_job():
    texts = ["Tolan has a@b.org", "Mira Tolan said so."]
    with TestClient(create_app(news_model())) as client:
        assert client.post("/redact", json={"texts": texts}).json() == {
            "texts": ["[PER] has [EMAIL]", "[PER] said so."]
        }
        assert client.post("/redact", json={"texts": texts[:1], "patterns": False}).json() == {"texts": texts[:1]}


def test_unlike_text_is_noticed_however_late_it_comes(caplog, write, tmp_path):
    usual, strange = "the woman said the price rose.\n\n" * 4000, "der Preis ist stark gestiegen.\n\n" * 350
    profile = {"unknown_words": 0.1}
    write(usual, "inbox/a.txt"), write(strange, "inbox/b.txt")
    report = seqvat.redact_files(news_model(profile=profile), tmp_path / "inbox", tmp_path / "out")
    assert ["unlike" in entry for entry in report["files"].values()] == [False, True]
    assert "b.txt: This text is unlike" in caplog.text
    caplog.clear()
    news_model(profile=profile).redact(usual + strange)
    assert "unlike" in caplog.text
    with TestClient(create_app(news_model(profile=profile))) as client:
        answers = [client.post("/redact", json={"texts": [text]}).json() for text in (usual, strange)]
    assert "warning" not in answers[0] and "the share of unknown words is 1.00" in answers[1]["warning"]
