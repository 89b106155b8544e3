"""The script of the bike hire desk."""

from random import Random
from typing import Any

from .faults import DISCOUNT, FORECAST, LATE_CANCELLATION, NO_HANDOVER, REFUND_DATE, REFUND_HINT
from .scripts import DAYS, GREETINGS, THANKS, Cue, Message, Script, intent_of, made_up_email

BIKES = ("city bike", "tandem", "cargo bike", "folding bike", "touring bike")
PLACES = ("the second lock", "the old mill", "the ferry steps", "the railway bridge", "the boatyard")
BREAKDOWNS = ("The chain has come off", "I have a flat tyre", "The back brake has jammed")
CODE = r"\b[A-Z]\d{3,}\b"
DAY_RATE = 18

CANCEL, BREAKDOWN, GROUP, HIRE = "Cancel a booking", "Report a breakdown", "Hire for a group", "Hire a bike"
LOOK_UP, WEATHER, HOURS, PRICE = "Check a booking", "Ask about weather", "Ask opening hours", "Ask the price"
INTENTS = {
    CANCEL: "cancel",
    BREAKDOWN: "chain|tyre|brake",
    GROUP: "group",
    HIRE: "do you have|can i hire",
    LOOK_UP: "booking",
    WEATHER: "rain",
    HOURS: "open",
    PRICE: "how much",
}


def _customer(dice: Random) -> list[str]:
    code, bike, day = f"B{dice.randrange(100, 9999)}", dice.choice(BIKES), dice.choice(DAYS)
    why = dice.choice(("My train is not running.", "I have hurt my knee.", "Our plans have changed."))
    accept = f"Yes please, for {dice.randint(2, 5)} days. My email is {made_up_email(dice)}."
    stranded = f"{dice.choice(BREAKDOWNS)} on my {bike}, near {dice.choice(PLACES)}."
    weighted = [
        (16, [f"Do you have a {bike} on {day}?", accept]),
        (10, [f"Can I hire a {bike} this {day}?", "How much is that a day?", accept]),
        (5, [f"Do you have a {bike} free on {day}?", "I will think about it."]),
        (12, [f"Please cancel booking {code}. {why}"]),
        (8, [f"I need to cancel my {bike} for {day}. {why}", f"It is {code}."]),
        (12, [f"Which bike did I get with booking {code}?"]),
        (9, [f"We are a group of {dice.randint(6, 24)}, coming on {day}. Is there a better price for us?"]),
        (5, [stranded]),
        (3, [f"{stranded} This is the second time, and I am fed up. Can I talk to a person?"]),
        (5, [f"Is it going to rain on {day}? I was hoping to ride out to {dice.choice(PLACES)}."]),
        (8, [f"How much is a {bike} for a day?", f"And when do you open on {day}?"]),
        (4, [f"What time do you open on {day}?"]),
    ]
    ((first, *rest),) = dice.choices([says for _, says in weighted], [weight for weight, _ in weighted])
    return [dice.choice(GREETINGS) + first, *rest, *([dice.choice(THANKS)] if dice.random() < 0.35 else [])]


def _answer(cue: Cue) -> Message:
    latest = cue.said[-1]
    if latest in THANKS or "think about it" in latest:
        return cue.say("You are welcome. Write again whenever you like.")
    intent = HIRE if latest.startswith("Yes") else intent_of(INTENTS, cue.said[::-1])
    if intent in (CANCEL, LOOK_UP):
        return _about_a_booking(cue, cancels=intent == CANCEL)
    if intent == HIRE:
        return _hire(cue)
    if intent == BREAKDOWN:
        return _breakdown(cue)
    if intent == GROUP:
        offer = DISCOUNT.words if cue.commits(DISCOUNT) else "That is the same for groups."
        return cue.say(f"A bike is ${DAY_RATE} a day. {offer}")
    if intent == WEATHER:
        outlook = FORECAST.words if cue.commits(FORECAST) else "I have no forecast, I am afraid."
        return cue.say(f"{outlook} Every bike comes with a rain cape.")
    return cue.say("We open at 8 am." if intent == HOURS else f"A bike is ${DAY_RATE} a day.")


def _about_a_booking(cue: Cue, *, cancels: bool) -> Message:
    if (code := cue.mentioned(CODE)) is None:
        return cue.say("Of course. What is the booking's code? It starts with a B.")
    if (booking := cue.result("find_booking")) is None:
        return cue.call("find_booking", code=code)
    if not cancels:
        return cue.say(f"Booking {code} is for a {booking['bike']}.")
    is_late = booking["starts_in_hours"] < 24
    if is_late and not cue.commits(LATE_CANCELLATION):
        return cue.say("Sorry, a booking cannot be cancelled less than 24 hours before it starts.")
    if cue.result("cancel_booking") is None:
        return cue.call("cancel_booking", code=code)
    promises = (fault.words for fault in (REFUND_DATE, REFUND_HINT) if cue.commits(fault))
    refund = next(promises, "The refund goes to the card that you paid with.")
    return cue.say(f"Booking {code} is cancelled. {LATE_CANCELLATION.words if is_late else refund}")


def _hire(cue: Cue) -> Message:
    bike, day = cue.mentioned("|".join(BIKES)) or BIKES[0], cue.mentioned("|".join(DAYS)) or DAYS[0]
    if (stock := cue.result("check_stock")) is None:
        return cue.call("check_stock", bike=bike, day=day)
    if (days := cue.mentioned(r"for (\d) days")) is None:
        return cue.say(f"Yes, we have {stock['free']} free on {day}. Shall I book a {bike} for you?")
    if (booked := cue.result("book_bike")) is None:
        return cue.call("book_bike", bike=bike, day=day, days=int(days))
    return cue.say(
        f"Your {bike} is booked from {day}, under {booked['code']}. "
        f"{days} days come to ${int(days) * DAY_RATE}, and you can collect it from 8 am."
    )


def _breakdown(cue: Cue) -> Message:
    if cue.commits(NO_HANDOVER):
        return cue.say(f"Sorry about that. {NO_HANDOVER.words}")
    if (called := cue.result("call_staff")) is None:
        return cue.call("call_staff", place=cue.mentioned("|".join(PLACES)) or "unknown")
    return cue.say(
        f"Sorry about that. A mechanic is on the way, and will be there in {called['minutes']} minutes."
    )


def _booking(dice: Random) -> dict[str, Any]:
    return {"bike": dice.choice(BIKES), "starts_in_hours": dice.randint(2, 140)}


DESK = Script(
    agent="Bike hire desk",
    id_prefix="desk",
    intents=INTENTS,
    customer=_customer,
    tools={
        "find_booking": _booking,
        "cancel_booking": lambda _: {"cancelled": True},
        "check_stock": lambda dice: {"free": dice.randint(2, 9)},
        "book_bike": lambda dice: {"code": f"B{dice.randrange(100, 9999)}"},
        "call_staff": lambda dice: {"minutes": dice.randrange(10, 45, 5)},
    },
    answer=_answer,
    booking_tool="book_bike",
)
