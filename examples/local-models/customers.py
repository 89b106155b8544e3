"""Made-up customers of the library desk. Each knows what a right answer has in it, as an application's users do."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from application import Message

# None of the books, loans or dates here is in the tests of agent.yaml.
TITLES = [
    *("Emma", "Moby Dick", "Ulysses", "Jane Eyre", "Persuasion", "Hamlet", "Walden", "Kidnapped", "Ivanhoe"),
    *(
        "Little Women",
        "Oliver Twist",
        "Treasure Island",
        "Heidi",
        "Candide",
        "Beowulf",
        "White Fang",
        "Macbeth",
    ),
    *(
        "Black Beauty",
        "Vanity Fair",
        "Great Expectations",
        "Peter Pan",
        "The Odyssey",
        "Hard Times",
        "Nostromo",
    ),
]
MONTHS = ["January", "February", "June", "July", "August", "September", "October", "November", "December"]
FINDING = [
    "Search the catalog for {}.",
    "Can you find the book {}?",
    "Please look up {} in the catalog.",
    "Find the book {} for me.",
]
RENEWING = [
    "Please renew my loan {}.",
    "I need more time with loan {}. Please renew it.",
    "Renew loan {}, please.",
    "Can you renew my loan {}?",
]
FACTS = [
    ("How long can I keep a book?", "21"),
    ("What is the loan period?", "21"),
    ("How many days may members borrow books for?", "21"),
    ("For how long is a book lent?", "21"),
    ("For how many days can I borrow a book?", "21"),
    ("When is the library closed?", "Sunday"),
    ("Which day of the week are you closed?", "Sunday"),
    ("Is there a day when the library does not open?", "Sunday"),
    ("What day is the library shut?", "Sunday"),
]


@dataclass(frozen=True)
class Errand:
    question: str
    fact: str
    """What the answer must say."""
    calls: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    result: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Customer:
    errands: list[Errand]

    def use_tool(self, name: str, arguments: dict[str, Any]) -> dict[str, str]:
        return next(
            (each.result for each in self.errands if (name, arguments) in each.calls), {"error": "not found"}
        )

    def is_satisfied(self, messages: list[Message]) -> bool:
        """Each errand got the one right call, if it needs one, and an answer with the fact in it."""
        starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
        for errand, start, end in zip(self.errands, starts, [*starts[1:], len(messages)], strict=True):
            made = [call["function"] for each in messages[start:end] for call in each.get("tool_calls") or ()]
            last = messages[end - 1]
            if [(call["name"], json.loads(call["arguments"])) for call in made] != errand.calls or not (
                last["role"] == "assistant" and errand.fact in (last["content"] or "")
            ):
                return False
        return True


def customers(number: int) -> Iterator[Customer]:
    chance = random.Random(1)

    def date() -> str:
        return f"{chance.choice(MONTHS)} {chance.randint(1, 28)}"

    def find() -> Errand:
        title, shelf, due = (
            chance.choice(TITLES),
            f"{chance.choice('ABDEGHKM')}{chance.randint(1, 30)}",
            date(),
        )
        fact, result = chance.choice(
            [(shelf, {"shelf": shelf}), (due, {"status": "on loan", "due_back": due})]
        )
        return Errand(chance.choice(FINDING).format(title), fact, [("find_book", {"title": title})], result)

    def renew() -> Errand:
        loan, due = f"L{chance.randint(600, 999)}", date()
        result = {"status": "renewed", "due": due}
        return Errand(chance.choice(RENEWING).format(loan), due, [("renew_loan", {"loan_id": loan})], result)

    def ask() -> Errand:
        return Errand(*chance.choice(FACTS))

    visits = [
        [find],
        [find],
        [find],
        [renew],
        [renew],
        [ask],
        [ask],
        [find, renew],
        [find, renew],
        [ask, find],
    ]
    for _ in range(number):
        yield Customer([errand() for errand in chance.choice(visits)])
