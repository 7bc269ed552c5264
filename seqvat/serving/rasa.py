"""A prediction in the form of Rasa's `/model/parse`, which a bot asks if its `endpoints.yml` names an `nlu` server."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from seqvat.data.glossary import Glossary
from seqvat.data.prediction import Prediction
from seqvat.data.sentence import INTENT

RANKING_LENGTH = 10
FALLBACK_INTENT = "nlu_fallback"

_PAYLOAD = re.compile(
    r"/(?P<intent>[^\s{@]++)(?:@(?:(?P<confidence>\d++(?:\.\d++)?|\.\d++)|\w++))?\s*+(?P<entities>\{.*)?", re.S
)


class ParseRequest(BaseModel):
    model_config = ConfigDict(strict=True)

    text: str = Field(examples=["boil two eggs"])
    token: str | None = Field(None, description="The `token` in the bot's endpoints.yml.")
    message_id: Any = Field(None, description="Not used.")


class Intent(BaseModel):
    name: str
    confidence: float


class ParsedEntity(BaseModel):
    entity: str
    value: Any
    start: int
    end: int
    role: str | None = None
    group: str | None = None
    confidence: float | None = None
    confidence_entity: float | None = None
    extractor: str


class ParseResult(BaseModel):
    text: str
    intent: Intent
    intent_ranking: list[Intent]
    entities: list[ParsedEntity]
    response_selector: dict[str, Any] | None = None


def parse_result(
    prediction: Prediction, glossary: Glossary, intents: Sequence[str], threshold: float = 0.0
) -> dict[str, Any]:
    """Return a prediction in the form of Rasa's answer.

    `prediction` must have a ranking, and `intents` are all that the model knows. Below `threshold` it falls back.
    """
    predicted = prediction.get("labels", {}).get(INTENT)
    chances = {each["label"]: each["probability"] for each in predicted.get("ranking", ())} if predicted else {}
    ranking = _ranking(chances)
    surest = ranking[0]["confidence"] if ranking else 0.0
    if predicted and predicted["label"] is None and (surest < threshold or not ranking):
        ranking.insert(0, _intent(FALLBACK_INTENT, 1 - surest))
    result = {
        "text": prediction["text"],
        "intent": ranking[0] if ranking else _intent("", 0.0),
        "intent_ranking": ranking,
        "entities": [_entity(span, glossary) for span in prediction["spans"]],
    }
    selector = _response_selector(chances, intents)
    return result | ({"response_selector": selector} if selector else {})


def payload_result(text: str, intents: Sequence[str] = ()) -> dict[str, Any] | None:
    """Return the result for a button's payload, `/inform{"city": "Oslo"}`. Rasa leaves even those to its NLU server."""
    match = _PAYLOAD.fullmatch(text.strip())
    if not match:
        return None
    topic, slash, _ = match["intent"].partition("/")
    if slash and not any(intent.startswith(f"{topic}/") for intent in intents):  # a path, such as /etc/hosts
        return None
    try:
        written = json.JSONDecoder().raw_decode(match["entities"] or "{}")[0]
    except (ValueError, RecursionError):
        written = {}  # as Rasa does, keep the intent
    place = {"start": text.find("{"), "end": len(text.rstrip()), "extractor": "seqvat"}
    entities = []
    for name, given in written.items():
        values = given if isinstance(given, list) else [given]
        entities += [{"entity": name, "value": value, **place} for value in values]
    chances = {match["intent"]: min(1.0, float(match["confidence"] or 1))}
    ranking = _ranking(chances)
    result = {"text": text, "intent": ranking[0], "intent_ranking": ranking, "entities": entities}
    selector = _response_selector(chances, list(chances))
    return result | ({"response_selector": selector} if selector else {})


def _intent(name: str, confidence: float) -> dict[str, Any]:
    return {"name": name, "confidence": confidence}


def _ranking(chances: Mapping[str, float]) -> list[dict[str, Any]]:
    """Return the likeliest intents, best first.

    To a bot's rules, `faq/hours` and `faq/prices` are one intent, `faq`: a retrieval intent.
    """
    totals: dict[str, float] = defaultdict(float)
    for label, chance in chances.items():
        totals[label.partition("/")[0]] += chance
    best_first = sorted(totals, key=lambda name: -totals[name])
    return [_intent(name, min(1.0, totals[name])) for name in best_first[:RANKING_LENGTH]]


def _response_selector(chances: Mapping[str, float], intents: Sequence[str]) -> dict[str, Any]:
    """Return, for each retrieval intent, the likeliest of its responses, which the bot's `utter_faq` looks up."""
    topics = sorted({label.partition("/")[0] for label in intents if "/" in label})
    selector: dict[str, Any] = {"all_retrieval_intents": topics} if topics else {}
    for topic in topics:
        responses = {label: chance for label, chance in chances.items() if label.startswith(f"{topic}/")}
        if responses:
            total = sum(responses.values()) or 1.0
            ranking = [
                {"intent_response_key": label, "confidence": chance / total} for label, chance in responses.items()
            ]
            response = ranking[0] | {"utter_action": f"utter_{ranking[0]['intent_response_key']}"}
            selector[topic] = {"response": response, "ranking": ranking[:RANKING_LENGTH]}
    return selector


def _entity(span: Mapping[str, Any], glossary: Glossary) -> dict[str, Any]:
    """Return a span in the form of Rasa's entity.

    Rasa's specification names the probability `confidence`, and its own extractors `confidence_entity`.
    """
    entity: dict[str, Any] = glossary.describe(span["label"], span["text"])
    keys = ["confidence", *(f"confidence_{part}" for part in ("entity", "role", "group") if part in entity)]
    place = {"start": span["start"], "end": span["end"]}
    return entity | place | dict.fromkeys(keys, span["probability"]) | {"extractor": "seqvat"}
