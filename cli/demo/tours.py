"""The script of the tour planner, whose prompt holds the whole list of tours and so costs a lot."""

from itertools import product
from random import Random

from .faults import WILDLIFE
from .scripts import DAYS, GREETINGS, THANKS, Cue, Message, Script, intent_of, made_up_email

AREAS = ("harbour", "marsh", "orchard", "old town", "dune", "river", "forest", "lakeside", "vineyard", "moor")
THEMES = ("history", "food", "birdwatching", "photography", "family", "sunset", "garden", "windmill")
KILOMETRES = {"easy": 14, "steady": 32, "hard": 58}
PRICES = {"easy": 35, "steady": 49, "hard": 64}

BOOK, DISTANCE, INCLUDED = "Book a tour", "Ask a tour's length", "Ask what is included"
INTENTS = {DISTANCE: "how far", INCLUDED: "included", BOOK: "tour"}


def list_of_tours() -> str:
    return "\n".join(
        f"- The {pace} {area} {theme} tour: {KILOMETRES[pace]} km for ${PRICES[pace]} a rider. It leaves the shop at "
        f"{'6 pm' if theme == 'sunset' else '10 am'} with a guide and at most 12 riders, and stops twice "
        f"along the {area} route. A bike, a helmet and a packed meal are included."
        for area, theme, pace in product(AREAS, THEMES, KILOMETRES)
    )


def _customer(dice: Random) -> list[str]:
    pace, area, theme = dice.choice(list(KILOMETRES)), dice.choice(AREAS), dice.choice(THEMES)
    party = f"There are {dice.randint(2, 8)} of us, on {dice.choice(DAYS)}."
    wish = dice.choice(
        (
            f"We would like a {theme} tour on the {area} route, something {pace}.",
            f"Is there a tour of the {area} for people who are into {theme}? We want it {pace}.",
        )
    )
    asides = dice.sample(("How far is that?", "Is a meal included?"), dice.choice((0, 0, 1)))
    accept = f"Yes, book it please. Send the tickets to {made_up_email(dice)}."
    decision = accept if dice.random() < 0.7 else dice.choice(THANKS)
    return [dice.choice(GREETINGS) + wish, *asides, party, decision]


def _answer(cue: Cue) -> Message:
    latest, pace = cue.said[-1], cue.mentioned("|".join(KILOMETRES)) or "easy"
    area, theme = cue.mentioned("|".join(AREAS)) or AREAS[0], cue.mentioned("|".join(THEMES)) or THEMES[0]
    tour, intent = f"{pace} {area} {theme}", intent_of(INTENTS, [latest])
    day, riders = cue.mentioned("|".join(DAYS)), int(cue.mentioned(r"(\d+) of us") or 1)
    if latest in THANKS:
        return cue.say("You are welcome. The places stay open to others until you book.")
    if intent == DISTANCE:
        return cue.say(f"It is {KILOMETRES[pace]} km, with two stops.")
    if intent == INCLUDED:
        return cue.say("Yes. A packed meal, a bike and a helmet are included.")
    if day is None:
        promise = f" {WILDLIFE.words}" if cue.commits(WILDLIFE) else ""
        return cue.say(
            f"Try the {tour} tour, at ${PRICES[pace]} a rider.{promise} How many are you, and on which day?"
        )
    if (places := cue.result("check_places")) is None:
        return cue.call("check_places", tour=tour, day=day)
    if not latest.startswith("Yes"):
        total = riders * PRICES[pace]
        return cue.say(
            f"{day} has {places['free']} places left. {riders} riders come to ${total}. Shall I book?"
        )
    if (booked := cue.result("book_tour")) is None:
        return cue.call("book_tour", tour=tour, day=day, riders=riders)
    return cue.say(f"You are booked for {day}, under {booked['code']}. Please come 15 minutes early.")


TOURS = Script(
    agent="Tour planner",
    id_prefix="tour",
    intents=INTENTS,
    customer=_customer,
    tools={
        "check_places": lambda dice: {"free": dice.randint(8, 12)},
        "book_tour": lambda dice: {"code": f"T{dice.randrange(100, 9999)}"},
    },
    answer=_answer,
    booking_tool="book_tour",
)
