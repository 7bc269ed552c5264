"""Text that is written in a code. Escapes are decoded to be judged, and runs such as base64 are left out."""

import base64
import html
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import regex

from seqvat.common.lazy_patterns import on_first_use

_MAX_LAYERS = 3  # as in &amp;#252;

_ESCAPE = on_first_use(
    regex.compile,
    r"""(?P<reference>&(?:\#\d{1,7};?|\#[xX][\dA-Fa-f]{1,6};?|[A-Za-z][A-Za-z\d]{1,30};))
    |(?P<utf16>(?:\\{1,8}u|%u)[Dd][89ABab][\dA-Fa-f]{2}(?:\\{1,8}u|%u)[\dA-Fa-f]{4}|(?:\\{1,8}u|%u)[\dA-Fa-f]{4})
    |(?P<code_point>\\{1,8}(?:U00[\dA-Fa-f]{6}|[ux]\{[\dA-Fa-f]{1,6}\})|_x[\dA-Fa-f]{4}_|<U\+[\dA-F]{4,6}>)
    |(?P<hex_bytes>(?:%[\dA-Fa-f]{2})++|(?:\\{1,8}[x'][\dA-Fa-f]{2})++)
    |(?P<octal_bytes>(?:\\{1,8}[0-3][0-7]{2})++)
    |(?P<quoted_bytes>(?:=[\dA-F]{2}(?:=\r?\n)?)++)
    |\\{1,8}(?P<written_out>[nrt"'/])
    |(?P<nothing>[\p{Cf}\u034f]++|\x1b\[[\d;]*+[A-Za-z]  # invisible characters, and a terminal's colours
        |(?<=\n[^\n]{70,76})\r\n[ ](?=\S)  # a folded line of a calendar or an address book
        |(?<=[^=\s])=\r?\n(?=[\p{Ll}=])|(?<=[^\n]{59}[^=\n])=\r?\n(?=[^\r\n])  # quoted-printable's soft break
        |(?<=\p{Ll})[-‐\u00ad][ ]?\r?\n[ \t>]*+(?=\p{Ll})|(?<=\p{Lu})[-‐\u00ad][ ]?\r?\n[ \t>]*+(?=\p{Lu}{2}))
    |(?P<space>[\u00a0\u2007\u2009\u202f])
    |(?P<hyphen>[‐‑])
    """,
    regex.VERBOSE,
)
_MAY_HAVE_AN_ESCAPE = on_first_use(re.compile, r"[&\\%=<\x1b]|_x|- ?\r?\n|\r\n ")
_WRITTEN_OUT = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Rewritten:
    """A text in which some parts were replaced, and which can say where its characters stood in the original."""

    text: str
    earlier: "Rewritten | None" = None
    new_places: tuple[tuple[int, int], ...] = ()
    old_places: tuple[tuple[int, int], ...] = ()
    """Those of the replaced parts, in this text and in the earlier one."""

    def replaced(self, pattern: regex.Pattern[str], replacement: Callable[[regex.Match[str]], str]) -> "Rewritten":
        pieces, new_places, old_places, done, length = [], [], [], 0, 0
        for match in pattern.finditer(self.text):
            new = replacement(match)
            if new != match[0]:
                length += match.start() - done
                pieces += [self.text[done : match.start()], new]
                new_places.append((length, length + len(new)))
                old_places.append(match.span())
                done, length = match.end(), length + len(new)
        if not pieces:
            return self
        return Rewritten("".join(pieces) + self.text[done:], self, tuple(new_places), tuple(old_places))

    def blanked(self, ranges: Iterable[tuple[int, int]]) -> "Rewritten":
        """Return the same text with a space for each character of these ranges."""
        pieces, done = [], 0
        for start, end in sorted(ranges):
            start, end = max(start, done), max(end, done)
            pieces += [self.text[done:start], " " * (end - start)]
            done = end
        return replace(self, text="".join(pieces) + self.text[done:])

    def in_original(self, start: int, end: int) -> tuple[int, int]:
        """Return the range that these characters came from.

        It takes in the whole of any replaced part that they touch.
        """
        if self.earlier is None:
            return start, end
        first = bisect_right(self.new_places, (start, sys.maxsize)) - 1
        if first >= 0:
            beyond = start - self.new_places[first][1]
            start = self.old_places[first][0] if beyond < 0 else self.old_places[first][1] + beyond
        last = bisect_left(self.new_places, (end, 0)) - 1
        if last >= 0:
            end = self.old_places[last][1] + max(0, end - self.new_places[last][1])
        return self.earlier.in_original(start, end)


def decoded(text: str) -> Rewritten:
    """Return the text as a person reads it: with no escape, invisible character, or word broken at a line's end."""
    result = Rewritten(text)
    if text.isascii() and not _MAY_HAVE_AN_ESCAPE.search(text):
        return result
    for _ in range(_MAX_LAYERS):
        earlier, result = result, result.replaced(_ESCAPE, _meaning)
        if result is earlier:
            break
    return result


def _meaning(escape: regex.Match[str]) -> str:
    written = escape[0]
    match escape.lastgroup:
        case "reference":
            return html.unescape(written)
        case "utf16":
            return bytes.fromhex(re.sub(r"[\\%u]", "", written)).decode("utf-16-be", "replace")
        case "code_point":
            return chr(min(int(re.sub(r"[^\dA-Fa-f]", "", written), 16), sys.maxunicode))
        case "hex_bytes":
            return _as_text(bytes.fromhex(re.sub(r"[^\dA-Fa-f]", "", written)))
        case "octal_bytes":
            return _as_text(bytes(int(digits, 8) for digits in re.findall(r"\d+", written)))
        case "quoted_bytes":
            return _from_quoted_printable(escape)
        case "written_out":
            return _WRITTEN_OUT.get(written[-1], written[-1])
        case "space":
            return " "
        case "hyphen":
            return "-"
    return ""


def _from_quoted_printable(escape: regex.Match[str]) -> str:
    """Decode the escapes, unless they are the start of an ordinary value, as in `id=41` or `name=ADA`."""
    content = bytes.fromhex(re.sub(r"[^\dA-F]", "", escape[0]))
    following = escape.string[escape.end() : escape.end() + 1]
    if len(content) == 1 and (content.isalnum() or following.isdecimal()):
        return escape[0]
    if len(content) == 1 and following.isupper() and content[0] in range(0x80, 0xC0):
        return escape[0]
    return _as_text(content)


def _as_text(content: bytes) -> str:
    """Decode escaped bytes. They name no encoding, but nearly all that are not UTF-8 are Western."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


_ENCODED_BY_ITS_FRAME = on_first_use(
    regex.compile,
    r"=\?[-\w*]{1,40}\?[BbQq]\?[^?\s]*+\?="  # a word of a mail's header
    r"|(?<=;base64,)[A-Za-z\d+/%]++=*"
    r"|<~[!-uz\s]{5,}+~>"  # Ascii85
    r"|(?<=^begin \d{3} [^\n]{1,200}\n)[!-`][ -`]*+(?:\r?\n[ -`]++(?=\r?$))*+"
    r"|^(?:M[ -`]{60}\r?\n){2,}+(?:[!-L][ -`]++$)?"  # uuencode
    r"|[\U000e0000-\U000e007f]{2,}+",  # Unicode's tags spell out ASCII, and nothing shows them
    regex.MULTILINE,
)
_RUN = on_first_use(re.compile, r"(?<![\w+/-])[A-Za-z0-9+/_-]{6,}+={0,6}", re.ASCII)
_LINE_BREAK = r"[ \t]*+(?:\r?\n|(?:\\r)?\\n|(?:&#13;)?&#10;)[ \t>]*+"
_NEXT_LINE = on_first_use(
    re.compile, rf"(?:{_LINE_BREAK}| )([A-Za-z0-9+/_-]++={{0,6}})(?![^\s\\\"'<&])"
)  # HTML makes a break a space
_SPACED_HEX = on_first_use(
    re.compile, r"(?<!\w)(?:(?:0x)?(?:[\dA-Fa-f]{2}){1,2}(?:, ?|[ :])){4,}(?:0x)?(?:[\dA-Fa-f]{2}){1,2}(?!\w)"
)
_PART_OF_A_NAME = on_first_use(re.compile, r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORDS = on_first_use(re.compile, r"(?:(?:[A-Z]?[a-z]++|[A-Z]++)(?:[-_/+]++|=*+$))++")
_SHORTEST_LINE, _USUAL_LINE = 16, 60  # characters of an encoded run that is wrapped


def encoded_runs(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of base64, hexadecimal or the like. They may overlap."""
    for match in _ENCODED_BY_ITS_FRAME.finditer(text):
        yield match.span()
    for pairs in _SPACED_HEX.finditer(text):
        digits = re.sub(r"0x|[, :]", "", pairs[0])
        if not digits.isdecimal() and (len(digits) >= 32 or _spells_text(bytes.fromhex(digits))):
            yield pairs.span()
    end = 0
    for run in _RUN.finditer(text):
        if run.start() >= end and _is_encoded(run[0]):
            end = _end_of_block(text, run)
            yield run.start(), end


def _end_of_block(text: str, first_line: re.Match[str]) -> int:
    """Return where a wrapped run ends. Its last line may be too short to be recognised by itself."""
    line, end = first_line[0], first_line.end()
    while len(line) >= _SHORTEST_LINE and not line.endswith("="):
        following = _NEXT_LINE.match(text, end)
        if not following:
            break
        ends_a_block = len(line) >= _USUAL_LINE and len(following[1]) % 4 == 0
        if _WORDS.fullmatch(following[1]) and not following[1].endswith("=") and not ends_a_block:
            break
        line, end = following[1], following.end()
    return end


def _is_encoded(run: str) -> bool:
    """Return whether a run of characters is too long or too random to be words, or decodes to text."""
    if re.search(r"[A-Za-z0-9+]{60}|[\dA-Fa-f]{32}", run) and len(set(run)) > 1:
        return True
    is_padded = run.endswith("=") and len(run) % 4 == 0
    may_be_base32 = len(run) >= 16 and run.isupper()
    if _WORDS.fullmatch(run) and not (is_padded or may_be_base32):
        return False
    parts = _PART_OF_A_NAME.findall(run)
    has_both_cases = run not in (run.lower(), run.upper())
    if len(run) >= 24 and has_both_cases and sum(map(len, parts)) < 2.9 * len(parts) and run.count("-") < len(run) / 8:
        return True
    return any(map(_spells_text, _decodings(run)))


def _decodings(run: str) -> Iterator[bytes]:
    bare = run.rstrip("=")
    if re.fullmatch(r"(?:0x)?(?:[\dA-Fa-f]{2}){4,}", bare) and (len(bare) >= 20 or not bare.isdecimal()):
        yield bytes.fromhex(bare.removeprefix("0x"))
    if re.fullmatch(r"[A-Z2-7]{8,}", bare) and len(bare) % 8 not in (1, 3, 6):
        yield base64.b32decode(bare + "=" * (-len(bare) % 8))
    for tail in {bare, re.split(r"[-_/]", bare)[-1]}:  # the end of a path or a name may be encoded by itself
        if len(tail) >= 6 and len(tail) % 4 != 1 and tail not in (tail.lower(), tail.upper()):
            yield base64.urlsafe_b64decode(tail + "==")


def _spells_text(content: bytes) -> bool:
    """Return whether these bytes are words.

    The fewer they are, the more they must look so, since chance gives some too.
    """
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252"):
        text = content.decode(encoding, "replace").removeprefix("\ufeff")
        is_likely_chance = encoding != "utf-8" and len(regex.findall(r"[ -~]", text)) < 0.7 * len(text)
        if "\ufffd" in text or not "".join(text.split()).isprintable() or is_likely_chance:
            continue
        if len(content) >= 12 or regex.fullmatch(
            r"(?:(?:\p{Lu}?\p{Ll}{2,}+|\p{Lu}{2,}+|\p{Lo}{2,}+)[-\s.,:@\d]*+)+", text
        ):
            return True
    return False
