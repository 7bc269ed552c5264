import json
import subprocess
import sys
from collections import Counter

import pytest

import seqvat
from seqvat import DataError, Pattern, Sentence, redact_texts
from seqvat.data.vocabulary import VocabularySettings
from seqvat.formats.lexicons import read_lexicon
from seqvat.testing import tiny_config

IDENTIFIERS = {
    "EMAIL": ["jo@mail.my-firm.org", "o'neil+x@example.co.uk", "jörg@münchen.de", "jo [at] example [dot] org"],
    "URL": ["https://example.org/a_(b)?c=1#d", "www.example.xyz", "example.com", "example.me/anna"],
    "IP": ["192.0.2.1", "010.001.000.007", "2001:db8::8a2e:370:7334", "::ffff:192.0.2.1"],
    "CARD": ["4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "3782 822463 10005"],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "nl91 abna 0417 1643 00"],
    "ID": [
        "536-22-1234",
        "AB 12 34 56 C",
        "12345678Z",
        "X2482300W",
        "RSSMRA85T10A562S",
        "390.533.447-05",
        "131052-308T",
    ],
    "PHONE": [
        *("+44 20 7946 0958", "+49 (0)30 901820", "0044 20 7946 0958", "020 7946 0958", "01.42.68.53.00"),
        *("(202) 555-0142 x12", "202\u2011555\u20110142", "612 34 56 78", "+33\u00a01\u00a042\u00a068\u00a053\u00a000"),
        "０３－１２３４－５６７８",
    ],
}


@pytest.mark.parametrize(("label", "text"), [(label, text) for label, texts in IDENTIFIERS.items() for text in texts])
def test_an_identifier_is_masked_whole_and_alone(label, text):
    frames = ["{}", "Use {}, please.", "It is ({}).", "连接{}です", "<a>{}</a>", "Here {} AND there"]
    frames = [frame for frame in frames if not (label == "URL" and "です" in frame)]  # an address may hold any letter
    masked = [redact_texts("patterns", [frame.format(text)])[0] for frame in frames]
    assert masked == [frame.format(f"[{label}]") for frame in frames]


@pytest.mark.parametrize(
    "text",
    [
        "On 01.02.2024 at 10:30:15, or 2024-02-01 10:30, or 01/02/2024 12 left, in 1998-2004.",
        "It cost 1,234,567.89 or 612.345.678 € or $2025550142, up 3.14159265358 and 0.123456789.",
        "Leeds 12 7 3 2 24 11 24, Hull 9 16 555 745 12, and 271 68 67 69 67, or 6-4 7-6 (7-5) 6-3",
        "See readme.md, main.py, e.g. a.b, @home, std::vector, x[1::2], version 1.2.3.4.5 and 300.1.2.3.",
        "Wrong check digits: 4111 1111 1111 1112, DE89370400440532013001, 12345678A.",
    ],
)
def test_ordinary_figures_stay(text):
    assert redact_texts("patterns", [text]) == [text]


def test_numbers_in_a_row_are_each_found():
    text = "4111 1111 1111 1111 12/26, 202-555-0142 202-555-0143, DE89 3704 0044 0532 0130 00 GB82WEST12345698765432"
    assert redact_texts("patterns", [text]) == ["[CARD] 12/26, [PHONE] [PHONE], [IBAN] [IBAN]"]


def test_a_number_that_a_table_made_a_float_is_found():
    assert redact_texts("patterns", ["4111111111111111.0", "tel 5550142.0"]) == ["[CARD].0", "tel [PHONE].0"]


def test_a_list_names_patterns_in_place_of_a_file_or_under_its_own_label(write):
    own = write("label,phrase\ncontact,builtin:phone\n", "own.csv")
    lexicon = read_lexicon(rule_paths=[own, "builtin:email"])
    sentence = Sentence(["ask", "a", "@", "b.org", "or", "+44", "20", "7946", "0958"])
    assert lexicon.ruled(sentence) == [(1, 4, "EMAIL"), (5, 9, "contact")]
    assert len(read_lexicon(["builtin:all"])) == len(Pattern.list_available())
    with pytest.raises(DataError, match=r"no built-in pattern 'emial'\. Did you mean 'email'"):
        read_lexicon(["builtin:emial"])


PLUGIN = """
import re
from seqvat import Pattern

@Pattern.register("ticket")
class Ticket(Pattern):
    label = "TICKET"

    def find(self, text):
        return (match.span() for match in re.finditer("T#[0-9]+", text))
"""


def test_a_recipe_has_them_as_rules_and_so_has_its_export_even_a_plugins(cli, write, tmp_path, monkeypatch):
    monkeypatch.setattr(Pattern, "_implementations", dict(Pattern._implementations))
    seqvat.train(tiny_config({"rules_path": ["builtin:iban"]}), tmp_path / "run")
    plugin, text = write(PLUGIN, "tickets.py"), "pay DE89 3704 0044 0532 0130 00 for T#12"
    cli("extend", tmp_path / "run", tmp_path / "more.tar.gz", "--rules", "builtin:ticket", "--include-package", plugin)
    cli("export", tmp_path / "more.tar.gz", "--onnx", tmp_path / "export")
    exported = subprocess.check_output([sys.executable, tmp_path / "export/tag.py"], input=text, text=True)
    for prediction in (seqvat.load(tmp_path / "more.tar.gz").predict(text), json.loads(exported)):
        found = {span["label"]: span["text"] for span in prediction["spans"]}
        assert (found["IBAN"], found["TICKET"]) == ("DE89 3704 0044 0532 0130 00", "T#12")
    assert redact_texts("patterns", ["for T#12"]) == ["for [TICKET]"]
    assert "python-stdnum" in (tmp_path / "export/requirements.txt").read_text()


def test_a_vocabulary_holds_no_identifier_but_keeps_its_characters():
    words = ["write", "to", "ann7@example.org", "e-mail:bo@example.org", "GB82WEST12345698765432", "202-555-0142"]
    labelled, raw = [Sentence(words, ["O"] * len(words))], Counter({"www.example.org/ann": 5, "U.S.": 5})
    kept = VocabularySettings().collect(labelled, raw, has_spans=True).words
    assert [word for word in kept if len(word) > 1] == ["000-000-0000", "to", "write", "U.S."] and "@" in kept
    assert "ann0@example.org" in VocabularySettings(keep_identifiers=True).collect(labelled, raw, has_spans=True).words
