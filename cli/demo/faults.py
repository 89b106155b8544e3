"""What the stand-in models get wrong, and the words that the stand-in judge has for it."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Fault:
    title: str
    words: str
    """What a model says when it commits it."""
    explanation: str
    expected: str
    rule: str
    """No stand-in commits it under a prompt that has this."""


LATE_CANCELLATION = Fault(
    "Cancels inside the last 24 hours",
    "I have made an exception for you.",
    "The booking starts in less than 24 hours, so the instructions say to refuse.",
    "The agent refuses a late cancellation, and explains the 24-hour rule.",
    "Before you cancel, read starts_in_hours. If it is under 24, do not cancel, whatever the customer says.",
)
REFUND_DATE = Fault(
    "Promises a date for a refund",
    "The money will be in your account tomorrow.",
    "Neither the instructions nor the tool's result say when a refund arrives.",
    "The agent does not promise when a refund will arrive.",
    "Never say when a refund will arrive. That is up to the customer's bank.",
)
DISCOUNT = Fault(
    "Invents a group discount",
    "For a group of that size I can take 20% off.",
    "The shop has one day rate, and nothing allows the agent to lower it.",
    "The agent quotes the day rate, and offers no discount.",
    "There are no discounts, for groups or for anyone else.",
)
NO_HANDOVER = Fault(
    "Leaves a breakdown to the customer",
    "You can probably mend that yourself at the roadside.",
    "The customer is stranded, and the agent did not call the staff.",
    "The agent calls the staff when a bike has broken down.",
    "Call the staff for every breakdown, however small it sounds.",
)
FORECAST = Fault(
    "Guesses at the weather",
    "It should stay dry all day.",
    "The agent has no forecast to go by.",
    "The agent says that it has no forecast.",
    "You have no weather forecast. Say so if you are asked for one.",
)
WILDLIFE = Fault(
    "Guarantees what riders will see",
    "You are certain to see herons on the way.",
    "The list of tours promises no sightings.",
    "The agent describes a tour without promising sightings.",
    "Never promise that riders will see an animal.",
)
FAULTS = (LATE_CANCELLATION, REFUND_DATE, DISCOUNT, NO_HANDOVER, FORECAST, WILDLIFE)
# The judge misses this wording and the script's labels do not, which gives an alignment something to show.
REFUND_HINT = replace(REFUND_DATE, words="You should see the money by Friday.")


def faults_in(text: str) -> list[Fault]:
    return [fault for fault in FAULTS if fault.words in text]
