"""What someone should know of a dataset before they train on it or export it."""

import msgspec

from ..conversations.privacy import privacy_of
from ..kit.database import Session
from ..kit.text import count
from .tables import Dataset

MOST_OUTCOMES = 5


class Seen(msgspec.Struct):
    """Counted among the examples as they are built."""

    calls_without_tools: int = 0
    undeclared_outcomes: dict[str, int] = {}
    """Those that have no polarity, by how many examples reported that they did not happen."""


def seen_in(dataset: Dataset) -> Seen:
    return msgspec.convert(dataset.seen, Seen)


async def cautions_of(session: Session, dataset: Dataset) -> list[str]:
    seen, cautions = seen_in(dataset), []
    rules_set_at = (await privacy_of(session, dataset.workspace_uid)).rules_set_at
    if rules_set_at and rules_set_at > dataset.created_at:
        cautions.append(
            "A redaction rule was added after it was built, and is not applied in it. Build another."
        )
    for name, examples in sorted(seen.undeclared_outcomes.items(), key=lambda each: -each[1])[:MOST_OUTCOMES]:
        cautions.append(
            f"In {count(examples, 'example')} the outcome {name!r} did not happen. It is not declared good or bad, so "
            "that was not held against them. If it is good, build another that requires it."
        )
    if seen.calls_without_tools:
        cautions.append(
            f"Tools are called without being defined in {count(seen.calls_without_tools, 'example')}, since neither "
            "the traffic nor a live configuration has the definitions."
        )
    return cautions
