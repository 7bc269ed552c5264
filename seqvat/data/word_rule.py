"""seqvat's own rule for cutting text: runs of letters, runs of digits and single marks, some of them joined again.

A cut depends only on the characters beside it, and no mark at a word's edge is part of the word. So `Brant 's shop .`
and `Brant's shop.` are the same words.
"""

import re
from collections.abc import Collection
from functools import cache, lru_cache

import regex

from seqvat.data.text import CHARACTER, UNSPACED, composed

LINE_BREAK = "\n"
"""The word that stands for one, or for a tab, to a model that sees lines."""

INVISIBLE = r"\p{Cc}\p{Cf}"
"""The inside of a character class."""

NO_BREAK_SPACES = "\u00a0\u202f"

_OTHER_SPACES = NO_BREAK_SPACES + "".join(map(chr, range(0x2000, 0x200B)))  # thin, figure and the like

_APOSTROPHE = "['’‘´`]"
_END = r"(?![\p{L}\p{M}\d])"
_CLITIC = rf"(?:(?i:n){_APOSTROPHE}(?i:t)|{_APOSTROPHE}(?i:s|re|ve|ll|d|m)){_END}"

_JOINTS = {
    "numbers": r"(?<=\d)[.,:](?=\d)",  # 3.50
    "ranges": r"(?<=\d)[-‐‑–/](?=\d)",  # 6-4
    "hyphens": r"(?<!\d)[-‐‑]|[-‐‑](?!\d)",  # well-known
    "codes": r"(?<=\d)(?!\d)|(?<!\d)(?=\d)",  # 25mcg
    "apostrophes": rf"(?!{_CLITIC}){_APOSTROPHE}",  # O'Brien
    "clitics": rf"(?={_CLITIC}){_APOSTROPHE}",  # Brant's
    "symbols": r"[._&/]",  # AT&T
    "no-break spaces": f"[{NO_BREAK_SPACES}]",
    # Where a line may break in a long word. Before a capital that follows a small letter, one stands for a space.
    "zero-width spaces": r"(?<=\p{L}\p{M}*)\u200b++(?=\p{Ll})|(?<=\p{Lu})\u200b++(?=\p{Lu})",
}
"""What may stand between two runs of one word."""

_WHOLES = {
    "addresses": r"(?i:https?://|www\.)[-A-Za-z0-9._~:/?#@&=+%]*[A-Za-z0-9/]"
    r"|(?<![-\w.+])[A-Za-z0-9][-A-Za-z0-9._+]{0,63}+@[A-Za-z0-9][-A-Za-z0-9.]{0,253}\.[A-Za-z]{2,}",
    "initials": rf"(?:\p{{LC}}\p{{M}}*\.)+\p{{LC}}\p{{M}}*(?:\.|{_END})",  # U.S.
    "handles": r"(?<!\w)[@#]\w+",
    "emoticons": r"(?<!\S)(?:[\p{P}\p{S}]++|[:;=]-?[DPpOo]|<3)(?!\S)|[.!?]{2,}",
}
"""Words of a shape of their own."""

JOINS = (*_JOINTS, *_WHOLES)

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("’‘‚‹›´`", "'")
    | dict.fromkeys("“”„«»", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("—―", "--")
    | {"…": "."}
)
_ONE_FOR_ONE = {mark: plain[0] for mark, plain in _TYPOGRAPHY.items()} | dict.fromkeys(map(ord, _OTHER_SPACES), " ")
_TYPEWRITTEN_QUOTE = "''"
_HIDDEN = regex.compile(f"[{INVISIBLE}]")
_MARK = regex.compile(rf"{_APOSTROPHE}(?i:s)|[[\p{{P}}\p{{So}}\p{{Sk}}\n]--[%‰#@°]][^\p{{L}}\d]*", regex.VERSION1)
NEW_LINE = re.compile("[\n\r\v\f\x85\u2028\u2029]")
LINE_BREAK_OR_TAB = re.compile(f"{NEW_LINE.pattern}|\t")


@cache
def word_pattern(joins: tuple[str, ...], *, unspaced: bool = True) -> regex.Pattern[str]:
    """Return the pattern of one word. With `unspaced`, each character of a script without spaces is a word."""
    letter, digit = (f"[{kind}--[{UNSPACED}]]" if unspaced else kind for kind in (r"\p{L}", r"\d"))
    # A soft hyphen or a joiner lies inside a word. A zero-width space is one of the joints.
    run = rf"(?:{letter}(?:[{letter}\p{{M}}]|[\p{{Cf}}--\u200b]++(?={letter}))*|{digit}++)"
    joints = _any_of(_JOINTS, joins)
    word = rf"{run}(?:(?:{'|'.join(joints)}){run})*" if joints else run
    before_clitic = "" if "clitics" in joins else rf"(?!(?<=[nN]){_APOSTROPHE}[tT]{_END})"  # gives back the n of n't
    choices = [
        *_any_of(_WHOLES, joins),
        _CLITIC,
        word + before_clitic,
        *([CHARACTER.pattern] if unspaced else []),
        rf"-{{2,}}|{_APOSTROPHE}{{2}}(?!{_APOSTROPHE})|\p{{Regional_Indicator}}{{2}}",  # a dash, a quote, a flag
        rf"[^\s{INVISIBLE}](?:[\p{{M}}\p{{Emoji_Modifier}}]|\u200d\p{{So}})*",
    ]
    return regex.compile("|".join(choices), regex.VERSION1)


def _any_of(patterns: dict[str, str], names: Collection[str]) -> list[str]:
    return [pattern for name, pattern in patterns.items() if name in names]


@lru_cache(maxsize=50_000)
def plain(word: str) -> str:
    """Return a word as a typewriter has it: with straight quotes, hyphens for dashes, and nothing invisible."""
    if word.isalnum():
        return composed(word)
    if LINE_BREAK_OR_TAB.fullmatch(word):
        return LINE_BREAK
    typed = composed(_HIDDEN.sub("", word).translate(_TYPOGRAPHY))
    return '"' if typed == _TYPEWRITTEN_QUOTE else typed


def is_plain(text: str) -> bool:
    """Return True if a quick test shows that `plain` would change no word of a text."""
    return text.isascii() and text.isprintable() and "`" not in text and _TYPEWRITTEN_QUOTE not in text


def is_mark(word: str) -> bool:
    """Return whether a word is punctuation, an emoji, a line break or a possessive ending. Few names hold one."""
    return not word[:1].isalnum() and bool(_MARK.fullmatch(word))


def straightened(text: str) -> str:
    """Return text with plain quotes, dashes and spaces. Each replaces one character, so offsets still hold."""
    return text.translate(_ONE_FOR_ONE)
