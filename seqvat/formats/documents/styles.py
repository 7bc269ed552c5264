"""The style of a web page's elements, as far as it decides what a reader sees on a wide screen."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color3 import parse_color

_SCREEN_WIDTH = 1280  # pixels
_FAR_OFF = -999  # pixels
_PIXELS_IN = {"pt": 4 / 3, "em": 16, "rem": 16}
_PROPERTIES = frozenset(
    """display visibility content-visibility opacity font font-size color background background-color background-image
    overflow overflow-x overflow-y width height max-width max-height padding padding-top padding-bottom position left
    top text-indent clip transform white-space float animation animation-name""".split()
)
_LENGTH = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))([a-z%]*)")
_WIDTH_QUERY = re.compile(r"\(\s*(min|max)-(?:device-)?width\s*:\s*([^)\s]+)\s*\)")
_POSITIONED = ("absolute", "fixed", "relative")
_WHITE = (1.0, 1.0, 1.0, 1.0)
_BLACK = (0.0, 0.0, 0.0, 1.0)

Style = dict[str, str]
_Colour = tuple[float, ...] | None
"""Red, green, blue and opacity, or None if it is not known."""


class Look(NamedTuple):
    """What an element hands down to those inside it, which may each change it again."""

    is_invisible: bool = False
    is_tiny: bool = False
    colour: _Colour = _BLACK
    background: _Colour = _WHITE
    keeps_lines: bool = False

    @property
    def shows_text(self) -> bool:
        if self.is_invisible or self.is_tiny:
            return False
        return self.colour is None or (self.colour[3] > 0 and self.colour != self.background)


class Styles:
    """The page's own style sheets and `style` attributes. A linked sheet is not fetched."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        # A linked sheet may give any element a colour or a background.
        self._knows_colours = not tree.css_first('link[rel~="stylesheet" i]')
        self._declared: dict[int, list[tuple[tuple[int, ...], Any]]] = defaultdict(list)
        for sheet in tree.css("style"):
            if _is_for_screen(sheet.attributes.get("media") or ""):
                self._add_rules(tree, tinycss2.parse_stylesheet(sheet.text(), True, True))

    def style_of(self, node: LexborNode, attributes: dict[str, str | None]) -> Style:
        """Give the declarations that win for an element."""
        declared = list(self._declared.get(node.mem_id, ()))
        if attributes.get("style"):
            declared += [((each.important, 1), each) for each in _declarations(attributes["style"])]
        declared.sort(key=lambda pair: pair[0])
        style = _style_of_attributes(node.tag or "", attributes)
        for _, each in declared:
            value = tinycss2.serialize(token for token in each.value if token.type != "comment")
            style.pop(each.lower_name, None)  # so that a shorthand and its longhand stay in their order
            style[each.lower_name] = value.strip().lower()
        return style

    def look_of(self, style: Style, outer: Look) -> Look:
        """Give an element's look, from its style and the look of the element around it."""
        look = outer
        for name, value in style.items():
            if value in ("inherit", "unset"):
                continue
            if name == "visibility":
                look = look._replace(is_invisible=value in ("hidden", "collapse"))
            elif name in ("font-size", "font"):
                look = look._replace(is_tiny=_is_tiny(re.split(r"[/\s]", value)[0], outer))
            elif name == "white-space":
                look = look._replace(keeps_lines=value.startswith(("pre", "break-spaces")))
            elif name == "color":
                look = look._replace(colour=_colour(value))
            elif name.startswith("background") and value not in ("none", "transparent"):
                look = look._replace(background=_colour(value))
        has_picture = "(" in style.get("background-image", "") or "url(" in style.get("background", "")
        if has_picture or look.background is None:
            # Transparent letters may be cut out of their background.
            is_clear = look.colour is not None and look.colour[3] == 0
            look = look._replace(background=None, colour=None if is_clear else look.colour)
        elif style.get("position") in _POSITIONED and look.background == outer.background:
            look = look._replace(background=None)  # it may lie over anything
        if not self._knows_colours and ("color" not in style or look.background == outer.background):
            look = look._replace(colour=None)
        return look

    def _add_rules(self, tree: LexborHTMLParser, rules: Sequence[Any]) -> None:
        for rule in rules:
            if rule.type == "qualified-rule":
                self._add_rule(tree, rule)
            elif rule.type == "at-rule" and rule.lower_at_keyword == "import":
                self._knows_colours = False
            elif rule.type == "at-rule" and rule.content is not None:
                is_media = rule.lower_at_keyword == "media" and _is_for_screen(tinycss2.serialize(rule.prelude))
                if is_media or rule.lower_at_keyword == "layer":
                    self._add_rules(tree, tinycss2.parse_rule_list(rule.content, True, True))

    def _add_rule(self, tree: LexborHTMLParser, rule: Any) -> None:
        declarations = _declarations(rule.content)
        if not declarations:
            return
        for selector in _selectors(rule.prelude):
            try:
                nodes = tree.css(tinycss2.serialize(selector).strip())
            except SelectolaxError:  # such as ::before, which styles no text of the page
                continue
            weighed = [((each.important, 0, *_specificity(selector)), each) for each in declarations]
            for node in nodes:
                self._declared[node.mem_id] += weighed


def is_hidden(style: Style) -> bool:
    """Return whether a style hides an element with all that is inside it."""
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return True
    if _pixels(style.get("opacity")) == 0 or style.get("transform") == "scale(0)":
        return "animation" not in style and "animation-name" not in style  # or else it fades in
    if (_pixels(style.get("text-indent")) or 0) <= _FAR_OFF:
        return True
    if style.get("position") in _POSITIONED:
        if any((_pixels(style.get(side)) or 0) <= _FAR_OFF for side in ("left", "top")):
            return True
        if re.fullmatch(r"rect\((?:[01](?:px)?[\s,]*){4}\)", style.get("clip", "")):
            return True
    is_cut_off = any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
    is_padded = any(_pixels(style.get(name)) for name in ("padding", "padding-top", "padding-bottom"))
    sizes = [_pixels(style.get(name)) for name in ("width", "height", "max-width", "max-height")]
    return is_cut_off and not is_padded and any(size is not None and size <= 1 for size in sizes)


def _style_of_attributes(tag: str, attributes: dict[str, str | None]) -> Style:
    """Give the style that an element has before any sheet applies."""
    style = {}
    if "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
        style["display"] = "none"
    if tag in ("pre", "textarea", "listing", "xmp", "plaintext"):
        style["white-space"] = "pre"
    if tag == "a" and "href" in attributes:
        style["color"] = "blue"
    names = {"bgcolor": "background-color", "background": "background-image"}
    if tag == "font":
        names["color"] = "color"
    elif tag == "body":
        names["text"] = "color"
    elif tag in ("svg", "g", "text", "tspan"):
        names = {"display": "display", "visibility": "visibility", "opacity": "opacity"}
    for attribute, name in names.items():
        value = (attributes.get(attribute) or "").strip().lower()
        if value:
            style[name] = f"url({value})" if attribute == "background" else value
    return style


def _declarations(source: Any) -> list[Any]:
    parsed = tinycss2.parse_blocks_contents(source, skip_comments=True, skip_whitespace=True)
    return [each for each in parsed if each.type == "declaration" and each.lower_name in _PROPERTIES]


def _selectors(tokens: Sequence[Any]) -> Iterator[list[Any]]:
    """Split a rule's selectors at their commas."""
    selector: list[Any] = []
    for token in tokens:
        if token == ",":
            yield selector
            selector = []
        else:
            selector.append(token)
    yield selector


def _specificity(selector: Sequence[Any]) -> tuple[int, int, int]:
    """Count a selector's ids, its classes and attributes, and its tags."""
    ids = classes = tags = 0
    previous = None
    for token in selector:
        if token.type == "hash":
            ids += 1
        elif token.type == "[] block" or previous in (".", ":"):
            classes += 1
        elif token.type == "ident":
            tags += 1
        previous = token
    return ids, classes, tags


def _is_for_screen(queries: str) -> bool:
    """Return whether one of some media queries holds. Any that asks for more than a width is taken not to."""
    for query in queries.lower().split(","):
        limits = [(side, _pixels(length) or 0) for side, length in _WIDTH_QUERY.findall(query)]
        fits = all(limit <= _SCREEN_WIDTH if side == "min" else limit >= _SCREEN_WIDTH for side, limit in limits)
        if fits and set(_WIDTH_QUERY.sub(" ", query).split()) <= {"only", "all", "screen", "and"}:
            return True
    return False


def _pixels(value: str | None) -> float | None:
    length = _LENGTH.fullmatch(value or "")
    return float(length[1]) * _PIXELS_IN.get(length[2], 1) if length else None


def _is_tiny(size: str, outer: Look) -> bool:
    pixels = _pixels(size)
    if pixels is None:
        return False
    if size.endswith(("%", "em")) and not size.endswith("rem"):
        return outer.is_tiny or pixels == 0
    return pixels == 0 or (size.endswith(("px", "pt")) and pixels < 2)


def _colour(value: str) -> _Colour:
    colour = parse_color(value)
    return tuple(colour) if isinstance(colour, tuple) else None
