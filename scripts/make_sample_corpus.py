"""Write the synthetic cooking corpus that ships in seqvat/library/cooking.

The last fifth of the phrasings and the last quarter of each slot's values are kept out of train.
Dev, test and the raw text draw on all of them. The first utterances of each labelled part are also written with
their intents, and with the spans that lie inside their slots.
"""

import json
import random
import re
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from seqvat.data.spans import to_spans

FOLDER = Path(__file__).parent.parent / "seqvat/library/cooking"
SIZES = {"train": 500, "dev": 120, "test": 150, "unlabeled": 3000}
SIZES_FOR_HEADS = {"train": 300, "dev": 80, "test": 80}

VALUES = {
    "food": "eggs, rice, potatoes, chicken, salmon, broccoli, carrots, onions, garlic, butter, flour, milk, "
    "sugar, lentils, mushrooms, spinach, tofu, olive oil, sweet potatoes, chicken thighs, ground "
    "beef, brown rice, black beans, tomatoes, shrimp, oats, cream cheese, pork chops, green beans, "
    "honey, cabbage, quinoa, leeks, cod, coconut milk, red peppers, yogurt, lamb chops, asparagus, "
    "chickpeas",
    "dish": "lasagna, pancakes, risotto, banana bread, chili, apple pie, ramen, pad thai, tomato soup, "
    "brownies, paella, fish tacos, carrot cake, meatballs, french toast, falafel, beef stew, "
    "dumplings, goulash, lemon tart, waffles, onion soup, biryani, peach cobbler",
    "quantity": "two, three, four, one, six, half a, 2, 3, 200, 500, a dozen, five, eight, 250, 4, ten",
    "unit": "cups, grams, tablespoons, teaspoons, ounces, pounds, cans, slices, milliliters, pints, liters, kilos",
    "method": "boil, bake, fry, roast, steam, grill, simmer, poach, stir fry, slow cook, braise, sear, blanch, "
    "deep fry",
    "appliance": "oven, microwave, air fryer, slow cooker, skillet, pressure cooker, wok, rice cooker, stove, "
    "toaster oven, dutch oven, steamer",
    "duration": "ten minutes, an hour, 20 minutes, half an hour, five minutes, 45 minutes, two hours, 30 seconds,"
    " fifteen minutes, 8 minutes, three hours, 90 seconds",
    "temperature": "350 degrees, 180 celsius, high heat, 400 degrees, low heat, 200 celsius, medium heat, 425 "
    "fahrenheit, gas mark 4, 375 degrees, 160 celsius, 300 fahrenheit",
    "cuisine": "italian, mexican, thai, indian, japanese, french, greek, chinese, middle eastern, korean, "
    "moroccan, turkish",
    "diet": "vegan, vegetarian, gluten free, low carb, dairy free, keto, high protein, low sodium, nut free, "
    "paleo, low fat, halal",
    "meal": "breakfast, lunch, dinner, brunch, dessert, supper, sunday lunch, christmas dinner",
}

PHRASINGS = """\
how long do I {method} {quantity} {food}
how long should I {method} {food} in the {appliance}
how do I {method} {food}
what is the best way to {method} {food} for {meal}
can I {method} {food} in the {appliance}
{method} the {food} for {duration}
{method} {quantity} {food} at {temperature}
set a timer for {duration}
set a {duration} timer for the {food}
preheat the {appliance} to {temperature}
turn the {appliance} off in {duration}
is {temperature} too hot for {dish}
how do I make {dish}
find me a recipe for {diet} {dish}
show me {cuisine} recipes with {food}
I want something {cuisine} for {meal}
give me a {diet} {meal} idea
what can I cook with {food} and {food}
what goes well with {dish}
add {quantity} {unit} of {food} to my shopping list
how many {unit} of {food} go in {dish}
convert {quantity} {unit} to {unit}
can I use {food} instead of {food}
is {dish} {diet}
I need a {diet} recipe that takes under {duration}
how many calories are in {quantity} {unit} of {food}
we are having {dish} for {meal} , what should I buy ?
can you make {dish} without {food} ?
remind me to check the {dish} in {duration}
any {cuisine} {dish} I can do in the {appliance} ?
read me the next step
I only have {duration} to cook {meal}
should I {method} or {method} the {food} ?
put {quantity} {food} on the list
leave the {dish} in the {appliance} at {temperature} for {duration}
suggest a {diet} {cuisine} dish for {meal}
will {quantity} {unit} of {food} be enough for {dish} ?
teach me to {method} {food} with a {appliance}
I ran out of {food} , can I still make {dish} ?
does {food} need more than {duration} at {temperature}""".splitlines()

INTENTS = {
    "ask_method": (0, 1, 2, 3, 4, 11, 32, 37, 39),
    "control_appliance": (5, 6, 9, 10, 34),
    "set_timer": (7, 8, 28),
    "find_recipe": (12, 13, 14, 15, 16, 17, 18, 24, 29, 31, 35),
    "shopping": (19, 26, 33),
    "ask_amount": (20, 21, 25, 36),
    "substitute": (22, 23, 27, 38),
    "next_step": (30,),
}
"""The places of each intent's phrasings."""

OPENINGS = ["", "", "", "", "", "hey", "ok", "please", "quick question ,", "um"]


def utterance(chance: random.Random, *, for_training: bool) -> tuple[list[tuple[str, str]], str]:
    """Words with their tags, and the intent."""
    phrasing = chance.choice(PHRASINGS[: len(PHRASINGS) * 4 // 5] if for_training else PHRASINGS)
    tagged = []
    for token in f"{chance.choice(OPENINGS)} {phrasing}".split():
        if (slot := token.strip("{}")) == token:
            tagged.append((token, "O"))
            continue
        values = VALUES[slot].split(", ")
        words = chance.choice(values[: len(values) * 3 // 4] if for_training else values).split()
        tagged += [(word, f"{'I' if place else 'B'}-{slot}") for place, word in enumerate(words)]
    return tagged, next(intent for intent, places in INTENTS.items() if PHRASINGS.index(phrasing) in places)


def record(tagged: list[tuple[str, str]], *, nested: bool) -> dict[str, object]:
    """With `nested`, a food or a quantity that is part of a slot is a span too, as `milk` is in `coconut milk`."""
    words, tags = zip(*tagged, strict=True)
    spans = []
    for start, end, label in to_spans(tags):
        spans.append((start, end, label))
        for first, last in combinations(range(start, end + 1), 2) if nested else ():
            part = " ".join(words[first:last])
            if (first, last) != (start, end):
                spans += [(first, last, slot) for slot in ("food", "quantity") if part in VALUES[slot].split(", ")]
    # Punctuation follows its word with no space, so it shifts the offsets.
    edges = [len(as_text(words[:place])) for place in range(len(words) + 1)]
    labels = [[edges[start] + (start > 0), edges[end], label] for start, end, label in spans]
    return {"text": as_text(words), "label": labels}


def as_text(words: Iterable[str]) -> str:
    return re.sub(" ([,?])", r"\1", " ".join(words))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main() -> None:
    chance, seen = random.Random(0), set()
    for name, size in SIZES.items():
        drawn = {}
        while len(drawn) < size:
            tagged, intent = utterance(chance, for_training=name == "train")
            if (text := as_text(word for word, _ in tagged)) not in seen:
                seen.add(text)
                drawn[text] = tagged, intent
        if name == "unlabeled":
            write_lines(FOLDER / "unlabeled.txt", drawn)
            continue
        blocks = ("".join(f"{word}\t{tag}\n" for word, tag in tagged) for tagged, _ in drawn.values())
        write_lines(FOLDER / f"{name}.conll", blocks)
        first = list(drawn.values())[: SIZES_FOR_HEADS[name]]
        intents = (record(tagged, nested=False) | {"intent": intent} for tagged, intent in first)
        nested = (record(tagged, nested=True) for tagged, _ in first)
        for kind, records in {"intents": intents, "nested": nested}.items():
            write_lines(FOLDER.with_name(f"cooking_{kind}") / f"{name}.jsonl", map(json.dumps, records))


if __name__ == "__main__":
    main()
