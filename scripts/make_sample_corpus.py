"""Write the synthetic cooking corpus that ships in seqvat/library/cooking.

The last fifth of the phrasings and the last quarter of each slot's values are kept out of train.
Dev, test and the raw text draw on all of them.
"""

import random
import re
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "seqvat/library/cooking"
SIZES = {"train": 500, "dev": 120, "test": 150, "unlabeled": 3000}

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

OPENINGS = ["", "", "", "", "", "hey", "ok", "please", "quick question ,", "um"]


def utterance(chance: random.Random, *, for_training: bool) -> tuple[tuple[str, str], ...]:
    phrasing = chance.choice(PHRASINGS[: len(PHRASINGS) * 4 // 5] if for_training else PHRASINGS)
    tagged = []
    for token in f"{chance.choice(OPENINGS)} {phrasing}".split():
        if (slot := token.strip("{}")) == token:
            tagged.append((token, "O"))
            continue
        values = VALUES[slot].split(", ")
        words = chance.choice(values[: len(values) * 3 // 4] if for_training else values).split()
        tagged += [(word, f"{'I' if place else 'B'}-{slot}") for place, word in enumerate(words)]
    return tuple(tagged)


def main() -> None:
    chance, seen = random.Random(0), set()
    for name, size in SIZES.items():
        blocks: list[str] = []
        while len(blocks) < size:
            tagged = utterance(chance, for_training=name == "train")
            text = re.sub(" ([,?])", r"\1", " ".join(word for word, _ in tagged))
            if text not in seen:
                seen.add(text)
                blocks.append(text if name == "unlabeled" else "".join(f"{word}\t{tag}\n" for word, tag in tagged))
        path = FOLDER / (f"{name}.txt" if name == "unlabeled" else f"{name}.conll")
        path.write_text("".join(f"{block}\n" for block in blocks), encoding="utf-8")


if __name__ == "__main__":
    main()
