"""Finding the JSON answers in what a language model wrote."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

_OPENS_THOUGHTS = re.compile(r"\s*(<think(ing)?>|\[THINK\])")
_END_OF_THOUGHTS_OR_JSON = re.compile(r"(?P<end></think(ing)?>|\[/THINK\])|[{\[]")


def answers_in(content: str, ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the answer for each of the ids that has exactly one. A list that is repeated whole counts once."""
    lists: list[list[Any]] = []
    for value in _json_after_thoughts(content):
        match value:
            case {"answers": [*answers]} | [*answers] if answers not in lists:
                lists.append(answers)
    by_id: dict[str, list[dict[str, Any]]] = {id: [] for id in ids}
    for answers in lists:
        for answer in answers:
            if isinstance(answer, dict) and str(answer.get("id")) in by_id:
                by_id[str(answer["id"])].append(answer)
    return {id: answers[0] for id, answers in by_id.items() if len(answers) == 1}


def _json_after_thoughts(content: str) -> Iterator[Any]:
    """Yield each JSON value that stands after any thoughts, whose opening mark may have been part of the prompt."""
    values: list[Any] = []
    is_thinking = bool(_OPENS_THOUGHTS.match(content))
    decoder, position = json.JSONDecoder(), 0
    while mark := _END_OF_THOUGHTS_OR_JSON.search(content, position):
        position = mark.end()
        if mark["end"]:
            values, is_thinking = [], False
            continue
        try:
            value, position = decoder.raw_decode(content, mark.start())
        except (ValueError, RecursionError):
            continue
        values.append(value)
    if not is_thinking:
        yield from values
