import json

from seqvat.serving.steps import encode_in_pieces


def test_the_pieces_spell_what_one_call_would():
    words = [f'é"{number}' for number in range(4_001)]
    long = {"id": [], "words": words, "spans": [{"start": 1}] * 2_000, "alternatives": [{"tags": words}, {"tags": []}]}
    answer = {"predictions": [long, {"text": "", "words": []}]}
    assert encode_in_pieces(answer) == json.dumps(answer).encode()
