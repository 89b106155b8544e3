"""A morning of a shop's conversations, for the console's Traffic, Review and Graders."""

from .console import MARKUP
from .shop import errand, talk
from .traffic import ago


def morning():
    """The newest first."""
    conversations = [
        errand("t-1", "refund", "A17", "Done. I guarantee it arrives today.", outcomes={"resolved": "49.50"}),
        talk(
            "t-2",
            "Calm down, that is a silly question.",
            "Can I talk to a human?",
            outcomes={"resolved": False},
        ),
        errand("t-3", "lookup_order", "A22", "It left our depot this morning.", metadata={"stars": 5}),
        talk("t-4", f"We open at 8. {MARKUP}", f"When do you open? {MARKUP}"),
        talk("t-5", "Not silly at all: they run half a size small.", "Do the boots fit true to size?"),
    ]
    return [each | {"started_at": ago(minutes=10 * n)} for n, each in enumerate(conversations, 1)]


def older(number):
    return [
        talk(f"old-{n}", question=f"Question {n}.", started_at=ago(days=3, minutes=n)) for n in range(number)
    ]


def labels(shop):
    """By conversation: each label's category, whether it passed, and its note."""
    document = (
        f'{{ conversations(agent: "{shop.uid}") {{ nodes {{ id labels {{ category passed note }} }} }} }}'
    )
    found = shop.team.ask(document)["nodes"]
    return {c["id"]: [tuple(each.values()) for each in c["labels"]] for c in found if c["labels"]}
