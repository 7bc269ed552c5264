"""Identifiers of fixed form, such as e-mail addresses and card numbers, which need no model to be found.

A regular expression proposes what has the right shape, and a library checks its digits.
"""

import ipaddress
from abc import ABC, abstractmethod
from collections.abc import Iterator
from importlib import import_module
from typing import ClassVar

import regex

from seqvat.common.lazy_patterns import on_first_use
from seqvat.common.registry import Registrable

# Scripts without spaces put their letters right beside a number, so only Latin ones count as its neighbours.
_START = r"(?<![\p{Latin}\d])"
_END = r"(?![\p{Latin}\d])"
_NUMBER_START = rf"{_START}(?<!\d[-.])"
_NUMBER_END = rf"{_END}(?![-.]\d)"
_POINT_ZERO = on_first_use(
    regex.compile, r"(?<=\d{7})\.0(?!\.?\d)"
)  # which a table gives a number that it took for a quantity

_TO_ASCII = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("‐‑‒–−", "-")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # the full-width forms
    | {chr(zero + digit): str(digit) for zero in (0x660, 0x6F0, 0x966) for digit in range(10)}  # Arabic, Devanagari
)


class Pattern(Registrable, ABC):
    """Finds one kind of identifier in text. `redact` masks the matches of every registered pattern.

    A list names one as `builtin:NAME`. An export holds a copy of the class's module, which must not import torch.
    """

    label: ClassVar[str]
    """The type of its spans, unless a list gives another."""

    @abstractmethod
    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each match. The text's digits, spaces and hyphens are those of ASCII."""

    def matches(self, text: str) -> list[tuple[int, int]]:
        """Return the start and end of each match in text as it was typed."""
        if not text.isascii():
            text = text.translate(_TO_ASCII)
        if ".0" in text:
            text = _POINT_ZERO.sub("  ", text)
        return list(self.find(text))


def all_patterns() -> list[Pattern]:
    """Return one of each registered pattern. Of two that match the same characters, the first has the better check."""
    names = sorted(Pattern.list_available(), key=lambda name: (name == "phone", name))
    return [Pattern.by_name(name)() for name in names]


def is_identifier(word: str) -> bool:
    """Return whether any pattern matches in this word."""
    return not word.isalpha() and any(pattern.matches(word) for pattern in all_patterns())


@Pattern.register("email")
class Email(Pattern):
    """E-mail addresses in any script, also with `[at]` or `(at)` for the @."""

    label = "EMAIL"

    _LETTER = r"[\p{L}\p{M}\d--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    _DOT = r"(?:\.| ?[\[(]dot[\])] ?)"
    _ADDRESS = on_first_use(
        regex.compile,
        rf"(?<!{_LETTER}){_LETTER}(?:{_LETTER}|[-_%+'’&]|{_DOT}){{0,63}}+"
        rf"(?:@| ?[\[(]at[\])] ?)(?:(?:{_LETTER}|[-_]){{1,63}}+{_DOT}){{1,8}}"
        rf"(?=\p{{L}}){_LETTER}{{2,63}}+(?:--[-a-z\d]+)?",
        regex.VERSION1 | regex.IGNORECASE,
    )
    _AT = on_first_use(regex.compile, r"@|[\[(]at[\])]", regex.IGNORECASE)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        if self._AT.search(text):
            yield from (match.span() for match in self._ADDRESS.finditer(text))


@Pattern.register("url")
class WebAddress(Pattern):
    """Web addresses. One without `http://` or `www.` needs a path, or a common ending such as `.com`."""

    label = "URL"

    _REST = r"[^\s<>\"`|\\{}^“”«»、。]"
    # Without the endings that are also those of files or words, such as .md, .py and .in.
    _ENDINGS = "com|org|net|edu|gov|info|biz|io|eu|uk|de|fr|es|it|nl|ch|se|dk|fi|pl|pt|br|ca|au|nz|ru|jp|cn|mx|cz|ie"
    _ADDRESS = on_first_use(
        regex.compile,
        rf"{_START}(?i:(?:https?|s?ftps?)://|www\d?\.)(?=[\w\[]){_REST}++"
        rf"|(?<![-\w@.])(?:[A-Za-z\d][-A-Za-z\d]{{0,62}}+\.){{1,8}}"
        rf"(?:[a-z]{{2,6}}(?::\d+)?/(?=\w){_REST}++|(?:{_ENDINGS})(?![-\w@]|\.\w)(?:[/?]{_REST}*+)?)",
    )

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for match in self._ADDRESS.finditer(text):
            address = match[0].rstrip(".,;:!?'’*")
            for opening, closing in ("()", "[]"):
                if address.count(closing) > address.count(opening):
                    address = address.removesuffix(closing).rstrip(".,;:!?")
            yield match.start(), match.start() + len(address)


@Pattern.register("ip_address")
class IpAddress(Pattern):
    """IPv4 and IPv6 addresses."""

    label = "IP"

    _VERSION_4 = r"\d{1,3}(?:\.\d{1,3}){3}"
    _ADDRESS = on_first_use(
        regex.compile,
        rf"{_START}(?:[\dA-Fa-f]{{0,4}}:){{2,7}}(?:{_VERSION_4}|[\dA-Fa-f]{{1,4}}|(?<=::)){_END}"
        rf"|(?<!\d\.?){_VERSION_4}(?!\.?\d)",
    )

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for match in self._ADDRESS.finditer(text):
            try:
                ipaddress.ip_address(regex.sub(r"\b0+(?=\d)", "", match[0]))  # it refuses 010.001.000.007
            except ValueError:
                continue
            if sum(map(str.isdecimal, match[0])) >= 3:  # `a::b` and `[1::2]` are code
                yield match.span()


@Pattern.register("card")
class Card(Pattern):
    """Payment cards of 12 to 19 digits that pass the Luhn check, in one run or in groups as they are printed."""

    label = "CARD"

    _SHAPES = (
        on_first_use(regex.compile, rf"{_NUMBER_START}[1-6]\d{{11,18}}{_NUMBER_END}"),
        on_first_use(regex.compile, rf"{_START}[1-6]\d{{3}}[ -]\d{{6}}[ -]\d{{4,5}}{_END}"),
        on_first_use(regex.compile, rf"{_START}[1-6]\d{{3}}(?:(?:[-.]|\s{{1,2}})\d{{4}}){{3}}{_END}"),
        on_first_use(
            regex.compile, rf"{_START}[1-6]\d{{3}}(?:[ -]\d{{4}}){{2,3}}(?:[ -]\d{{1,3}})?{_END}(?![ -]\d{{4}})"
        ),
    )

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        from stdnum import luhn

        for shape in self._SHAPES:
            for match in shape.finditer(text, overlapped=True):
                if luhn.is_valid(_digits(match[0])):
                    yield match.span()


@Pattern.register("iban")
class Iban(Pattern):
    """International bank account numbers whose check digits are right."""

    label = "IBAN"

    _OPENING = on_first_use(regex.compile, rf"{_START}[A-Za-z]{{2}} ?\d\d(?:(?:[-.]|\s{{0,2}})[A-Za-z\d]){{11,30}}")
    _GROUP = on_first_use(regex.compile, r"[A-Za-z\d]+")
    _UNREGISTERED = on_first_use(regex.compile, r"[A-Z]{2}\d\d(?:[A-Z\d]{4} ?| [A-Z\d]{4} )[A-Z]?(?: ?\d){10,}")
    """Some countries use the form without being in the registry. Having no known length, they must look the part."""

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        from stdnum import iban
        from stdnum.iso7064 import mod_97_10

        for match in self._OPENING.finditer(text, overlapped=True):
            number = ""
            for group in self._GROUP.finditer(text, *match.span()):  # words may follow, so each group may be the last
                number += group[0].upper()
                if len(number) < 15 or not mod_97_10.is_valid(number[4:] + number[:4]):
                    continue
                start, end = match.start(), group.end()
                if iban.is_valid(number, check_country=False) or self._UNREGISTERED.fullmatch(text, start, end):
                    yield start, end


@Pattern.register("national_number")
class NationalNumber(Pattern):
    """The personal identity, tax and health numbers of some thirty countries, by their form and their check digits."""

    label = "ID"

    _CHECKED: ClassVar[dict[str, str]] = {  # by the module of `stdnum` that checks it
        "at.vnr": r"\d{4} \d{6}",
        "au.tfn": r"\d{3} \d{3} \d{3}",
        "be.nn": r"\d\d\.?\d\d\.?\d\d-?\d{3}\.?\d\d",
        "br.cpf": r"\d{3}\.?\d{3}\.?\d{3}-?\d\d",
        "ca.sin": r"\d{3}[ -]?\d{3}[ -]?\d{3}",
        "ch.ssn": r"756\.?\d{4}\.?\d{4}\.?\d\d",
        "cl.rut": r"\d\d?\.?\d{3}\.?\d{3}-[\dK]",
        "cn.ric": r"\d{17}[\dX]",
        "cz.rc": r"\d{6}/\d{3,4}",
        "de.idnr": r"\d\d ?\d{3} ?\d{3} ?\d{3}",
        "dk.cpr": r"\d{6}-\d{4}",
        "es.dni": r"\d\d\.?\d{3}\.?\d{3}[ -]?[A-Z]",
        "es.nie": r"[XYZ][ -]?\d\.?\d{3}\.?\d{3}[ -]?[A-Z]",
        "fi.hetu": r"\d{6}[-+A-FU-Y]\d{3}[\dA-Y]",
        "fr.nir": r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d",
        "ie.pps": r"\d{7}[A-W][ABHW]?",
        "in_.aadhaar": r"\d{12}|(?<!\d )\d{4}[ -]\d{4}[ -]\d{4}(?! \d{4})",
        "in_.pan": r"[A-Z]{5}\d{4}[A-Z]",
        "it.codicefiscale": r"[A-Z]{3} ?[A-Z]{3} ?[\dL-V]{2}[A-Z][\dL-V]{2} ?[A-Z][\dL-V]{3}[A-Z]",
        "jp.in_": r"\d{12}|(?<!\d )\d{4}[ -]\d{4}[ -]\d{4}(?! \d{4})",
        "mx.curp": r"[A-Z]{4}\d{6}[A-Z]{6}[A-Z\d]\d",
        "nl.bsn": r"\d{4}\.?\d\d\.?\d{3}",
        "no.fodselsnummer": r"\d{6} ?\d{5}",
        "pl.pesel": r"\d{11}",
        "pt.nif": r"[123]\d\d ?\d{3} ?\d{3}",
        "ro.cnp": r"\d{13}",
        "ru.inn": r"\d{12}",
        "se.personnummer": r"(?:19|20)?\d{6}[-+]?\d{4}",
        "gb.nhs": r"\d{3} ?\d{3} ?\d{4}",
        "tr.tckimlik": r"\d{11}",
        "za.idnr": r"\d{6} ?\d{4} ?\d{3}",
    }
    _UNCHECKED = (  # these have no check digit, and a form that little else has
        r"\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4}",  # the United States' SSN and ITIN
        r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-DT]",  # the British National Insurance number
        r"\d\d[01]\d[0-3]\d-[1-8]\d{6}",  # the Korean resident registration number
    )
    _SHAPES: ClassVar[dict[str, regex.Pattern[str]]] = {
        module: on_first_use(regex.compile, rf"{_NUMBER_START}(?:{shape}){_NUMBER_END}", regex.IGNORECASE)
        for module, shape in (_CHECKED | {"": "|".join(_UNCHECKED)}).items()
    }
    # Most text has no such number, so the shapes are tried only on the few characters around some digits.
    _NEAR_DIGITS = on_first_use(regex.compile, r"\d(?:[-+./ A-Za-z]{0,2}\d){3,}+")
    _REACH = 12

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for digits in self._NEAR_DIGITS.finditer(text):
            start = max(0, digits.start() - self._REACH)
            nearby = text[start : digits.end() + self._REACH]
            if len(digits[0]) < 6 and not regex.search(r"[A-Za-z]\d{4}[A-Za-z]", nearby):
                continue
            for module, shape in self._SHAPES.items():
                for match in shape.finditer(text, start, start + len(nearby)):
                    is_cut_short = match.end() == start + len(nearby) < len(text)
                    if not is_cut_short and (not module or import_module(f"stdnum.{module}").is_valid(match[0])):
                        yield match.span()


@Pattern.register("phone")
class Phone(Pattern):
    """Phone numbers: international ones, those in the form of a large country, and any after a word such as "tel"."""

    label = "PHONE"

    _GROUP = on_first_use(regex.compile, r"\(\+?\d{1,5}\)|\+? ?\d++")
    _RUN = on_first_use(
        regex.compile,
        rf"{_START}(?<!\d[-.,:/]|[$€£¥])(?:\(\+?\d{{1,5}}\)|(?:\+ ?)?\d++)"
        rf"(?:(?: ?[-/] ?|[. ]|)\(\d{{1,5}}\)|(?: ?[-/] ?|[. ]|(?<=\)))\d++(?!:\d))*+",
    )
    _EXTENSION = on_first_use(regex.compile, r" ?(?:x|ext\.?) ?\d{1,6}", regex.IGNORECASE)
    _NOT_ITS_END = on_first_use(regex.compile, r"\p{Latin}| ?[%€$£]|,\d\d(?!\d)")
    _CUE = on_first_use(
        regex.compile,
        r"(?:(?<!\p{L})(?:t[eé]l(?:[eé](?:ph|f)\p{L}*)?|tlf|tfno|ph|fax|call(?:ed|ing)?|dial|cell|mob|m[oó][bv]il\p{L}*"
        r"|celular|handy|whatsapp|тел\p{L}*)(?!\p{L})|phone|rufnummer|电话|電話|手机|전화)[^\d\n]{0,20}\n?[ \t]*\Z",
        regex.IGNORECASE | regex.REVERSE,
    )
    _DATE = on_first_use(
        regex.compile, r"(?:\d\d?([-./])\d\d?\1(?:\d\d|(?:19|20)\d\d)|(?:19|20)\d\d([-./])\d\d?\2\d\d?)(?![-./]?\d)"
    )
    _NORTH_AMERICAN = on_first_use(regex.compile, r"(?:(?:00)?1[-. ]?)?(?:\(\d{3}\)[-. ]?|\d{3}[-.])\d{3}[-. ]\d{4}")
    _REGIONS = ("US", "ES", "IT", "PL", "PT", "BR", "MX", "IN", "CN", "RU")
    """Those whose numbers start with no 0."""
    _MAX_GROUPS = 8

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        last_end = None
        for run in self._RUN.finditer(text):
            if len(run[0]) < 7:
                continue
            groups = [group.span() for group in self._GROUP.finditer(text, *run.span())]
            for start, _ in groups:  # a run may be several numbers, or one and then something else
                start += text.startswith(" ", start)
                is_in_a_number = last_end is not None and start < last_end
                if is_in_a_number or (start > run.start() and text[start - 1] not in " /"):
                    continue
                is_listed = last_end is not None and start - last_end <= len(", or ")
                has_cue = is_listed or bool(self._CUE.search(text, max(0, start - 40), start))
                end = self._end_of_number(text, start, run, has_cue=has_cue)
                if end is not None:
                    last_end = end
                    yield start, end

    def _end_of_number(self, text: str, start: int, run: regex.Match[str], *, has_cue: bool) -> int | None:
        """Return where the longest phone number that starts here ends."""
        if self._DATE.match(text, start):
            return None
        limit = run.end()
        groups = zip(range(self._MAX_GROUPS), self._GROUP.finditer(text, start, limit), strict=False)
        for end in reversed([group.end() for _, group in groups]):
            extension = self._EXTENSION.match(text, end)
            is_whole = text[end] in " /" if end < limit else extension or not self._NOT_ITS_END.match(text, end)
            is_alone = (start, end) == run.span()
            if is_whole and self._is_number(text[start:end], has_cue=has_cue, is_alone=is_alone):
                return extension.end() if extension else end
        return None

    def _is_number(self, written: str, *, has_cue: bool, is_alone: bool) -> bool:
        """Return whether this is a phone number. The less its form says, the more it needs a cue, or to stand alone."""
        digits = _digits(written)
        if not 7 <= len(digits) <= 16:
            return False
        if "+" in written:
            return len(digits) >= 10 or _is_valid_phone(written, None)
        if self._NORTH_AMERICAN.fullmatch(written):
            return True
        groups = regex.findall(r"\d+", written)
        is_a_row_of_figures = sum(len(group) == 1 for group in groups[1:]) > 1 or regex.search(r"\.\d+ \d+\.", written)
        if is_a_row_of_figures or regex.fullmatch(r"(?:0|[1-9]\d{0,2})\.\d+|\d+\.\d{1,3}", written):
            return False
        if has_cue:
            return len(digits) <= (15 if digits.startswith("00") else 12)
        if min(map(len, groups[1:]), default=2) < 2 or len(digits) < 9:
            return False
        if digits.startswith("00") and _is_valid_phone(f"+{digits[2:]}", None):
            return True
        if digits.startswith("0") or "(" in written:
            return len(groups[0]) + len(groups) > 2 and len(digits) <= 12 and groups[0] != "0"
        is_an_amount = regex.fullmatch(r"\d{1,3}(?:\.\d{3})+", written)
        is_in_a_table = " " in written and "-" not in written and not (is_alone and len(groups[0]) in (2, 3, 5))
        if is_an_amount or (is_in_a_table and not regex.fullmatch(r"[18] \d{3} \d{3} \d\d ?\d\d", written)):
            return False
        return any(_is_valid_phone(written, region) for region in self._REGIONS)


def _is_valid_phone(written: str, region: str | None) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(written, region))
    except phonenumbers.NumberParseException:
        return False


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))
