import itertools

import pytest

from seqvat.data.spans import name_scheme, to_iob2
from seqvat.data.tagset import TagSet

IOB2 = ["B-a", "I-a", "I-a", "B-a", "O", "B-b", "B-a"]


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("IOB2", "B-a I-a I-a B-a O B-b B-a"),
        ("IOB2", "b-a i-a i-a B_a o b-b b-a"),
        ("IOB1", "I-a I-a I-a B-a O I-b I-a"),
        ("IOE", "I-a I-a E-a E-a O E-b E-a"),
        ("BIOES", "B-a I-a E-a S-a O S-b S-a"),
        ("BILOU", "B-a I-a L-a U-a O U-b U-a"),
        ("BMES", "B-a M-a E-a S-a O S-b S-a"),
    ],
)
def test_every_scheme_is_named_and_converted(name, tags):
    assert (name_scheme([tags.split()]), to_iob2(tags.split())) == (name, IOB2)


@pytest.mark.parametrize("scheme", ["IOB2", "BIOES"])
def test_legal_paths_are_exactly_the_encodings_of_span_sets(scheme):
    tagset = TagSet(["a", "b"], scheme)
    moves, first, last = tagset.legal_moves()
    for path in itertools.product(range(len(tagset)), repeat=3):
        is_legal = first[path[0]] and last[path[-1]] and all(moves[a, b] for a, b in itertools.pairwise(path))
        assert is_legal == (tuple(tagset.encode(to_iob2(tagset.decode(path)))) == path)


def test_the_tag_set_is_types_times_scheme():
    assert TagSet.covering(["B-a", "O"], "IOB2").names == ["O", "B-a", "I-a"]


def test_a_span_may_begin_inside_an_unknown_tag():
    assert to_iob2([None, "I-a", "O", "I-a"]) == [None, "I-a", "O", "B-a"]
    tagset = TagSet(["a"], "BIOES")
    allowed = [
        [name for name, ok in zip(tagset.names, row, strict=True) if ok] for row in tagset.compatible(["B-a", None])
    ]
    assert allowed == [["B-a", "S-a"], tagset.names]
