import pytest

import seqvat
from seqvat import Sentence
from seqvat.data.features import CharacterFeatures, NgramFeatures, WordFeatures, ngrams_of
from seqvat.data.letters import unaccented
from seqvat.data.lexicon import Lexicon
from seqvat.data.matchers import PatternMatcher
from seqvat.data.retokenizing import cut_live_text
from seqvat.data.tokenizer_settings import TokenizerSettings
from tests.paths import FIXTURES


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("Zoë Núñez", "Zoe Nunez"),
        ("Łódź Søren İzmir Đặng", "Lodz Soren Izmir Dang"),
        ("Straße Œuvre ﬁn Ｔｏｋｙｏ", "Strasse Oeuvre fin Tokyo"),
        ("Αθήνα", "Αθηνα"),
        ("שָׁלוֹם", "שלום"),
        ("がっこう 서울 हिंदी", "がっこう 서울 हिंदी"),
    ],
)
def test_only_the_marks_that_may_be_left_off_go(written, plain):
    assert unaccented(written) == plain


def test_a_word_is_known_with_or_without_its_accents_but_its_own_spelling_comes_first():
    features = WordFeatures(["está", "esta", "josé", "muller", "b0"])
    words = ["Está", "esta", "JOSE", "Jòse", "Müller", "Ｂ7", "Zoë"]
    assert features([Sentence(words)])["ids"].tolist() == [1, 2, 3, 3, 4, 5, 0]


def test_an_unseen_letter_is_read_as_its_plain_form():
    features = CharacterFeatures(list("aesé"), min_length=1)

    def spelled(word):
        return features([Sentence([word])])["characters"].tolist()

    assert spelled("àßè") == spelled("asse")
    assert spelled("é") != spelled("e")
    assert spelled("ø") == spelled("?") == [features.START, 0, features.END]


def test_a_sentence_label_reads_its_ngrams_either_way():
    plain, accented = Sentence(["cafe", "noir"]), Sentence(["café", "noir"])
    for known in (plain, accented):
        features = NgramFeatures(ngrams_of(known))
        assert features.ids_of(plain) == features.ids_of(accented) == list(range(1, len(features.ngrams) + 1))


@pytest.mark.parametrize("stored", ["relations.tar.gz", "relations_export"])
def test_a_stored_model_reads_accented_names_as_it_does_plain_ones(stored):
    model = seqvat.load(FIXTURES / "format_3/folders" / stored)
    plain, accented = model.predict_batch(["Hana reports to Dov.", "Hána reports to Døv."])
    assert [span["text"] for span in accented["spans"]] == ["Hána", "Døv"]
    assert [span["probability"] for span in accented["spans"]] == pytest.approx(
        [s["probability"] for s in plain["spans"]], abs=1e-7
    )


def test_a_zero_width_space_hides_no_word():
    tokenizer = TokenizerSettings().fit([Sentence(["Odo", "left"], ["B-x", "O"])])
    words = cut_live_text("Pe\u200bter\u200bBrant of N\u200bASA\u200b left", tokenizer, Lexicon()).words
    assert words == ["Peter", "Brant", "of", "NASA", "left"]


@pytest.mark.parametrize("code", ["ORD-55 21", "ORD\u201155\u00a021", "ORD-55\u202f21", "O\u200bRD\u00ad-55\u200921"])
def test_typography_does_not_defeat_a_pattern(code):
    text = f"“Zoe\u0308” sent {code}\u200b."
    matches = PatternMatcher([r"ORD-\d\d \d\d", "“Zoë”"]).in_text(text)
    assert [text[start:end] for start, end, *_ in matches] == [code, "“Zoe\u0308”"]
