"""Which of an agent's conversations a dataset takes, as far as that can be told without reading them."""

import hashlib
from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, case, exists, false, func, or_, select

from ..agents.declared import declared_outcomes
from ..agents.tables import Agent, Polarity
from ..conversations.endings import ended
from ..conversations.tables import Conversation
from ..findings.findings import has_issue
from ..graders.published import in_force, no_such
from ..graders.review import has_label, label_in
from ..graders.rulings import has_ruling
from ..graders.tables import OVERALL, Category, Label, Ruling
from ..kit.database import Session
from ..kit.refusals import invalid
from ..kit.text import checked_name, tidy
from ..replays.tables import Test
from .tables import Omission, Split

DEFAULT_VALIDATION_PERCENT = 10
MAX_VALIDATION_PERCENT = 50
DEFAULT_MAX_TOKENS = 32_000
HIGHEST_MAX_TOKENS = 250_000
MAX_CONDITIONS = 50


class Selection(msgspec.Struct, frozen=True):
    """A conversation must meet all of it."""

    since: datetime | None = None
    until: datetime | None = None
    model: str | None = None
    passed_graders: list[str] = []
    outcomes: dict[str, bool] = {}
    """Whether each must have happened, or must not."""
    labelled_good: bool = False
    passed_labels: list[str] = []
    keep_bad: bool = False
    most: int | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    validation_percent: int = DEFAULT_VALIDATION_PERCENT

    def split_of(self, conversation_id: str) -> Split:
        """By the id alone, so that no later version trains on what an earlier one validated on."""
        place = int.from_bytes(hashlib.sha256(f"split {conversation_id}".encode()).digest()[:8]) % 100
        return Split.VALIDATION if place < self.validation_percent else Split.TRAIN


async def checked(session: Session, agent: Agent, wanted: Selection) -> Selection:
    """With its names tidied. One that the agent does not have would select nothing, and is taken for a slip."""
    if wanted.since and wanted.until and wanted.since >= wanted.until:
        raise invalid("The dates end before they begin.", "Give an `until` that is after `since`.")
    if not 0 <= wanted.validation_percent <= MAX_VALIDATION_PERCENT:
        raise invalid(
            f"{wanted.validation_percent}% cannot be kept for validation.",
            f"Give 0 to {MAX_VALIDATION_PERCENT}.",
        )
    if not 1 <= wanted.max_tokens <= HIGHEST_MAX_TOKENS:
        raise invalid(
            f"Examples cannot be limited to {wanted.max_tokens:,} tokens.",
            f"Give 1 to {HIGHEST_MAX_TOKENS:,}.",
        )
    if wanted.most is not None and wanted.most < 1:
        raise invalid(f"A dataset cannot stop at {wanted.most} examples.", "Give 1 or more, or no limit.")
    if len(wanted.passed_graders) + len(wanted.outcomes) + len(wanted.passed_labels) > MAX_CONDITIONS:
        raise invalid(
            f"A dataset names at most {MAX_CONDITIONS} graders, outcomes and labels.", "Name fewer."
        )

    graders = list((await in_force(session, agent.uid)).graders)
    categories = await session.scalars(
        select(Category.name).where(Category.agent_uid == agent.uid, Category.retired_at.is_(None))
    )
    outcomes = [each.name for each in await declared_outcomes(session, agent.uid)]
    for noun, names, known, command in (
        ("published grader", wanted.passed_graders, graders, "graders"),
        ("category", wanted.passed_labels, list(categories), "graders"),
    ):
        if (unknown := next((name for name in names if tidy(name) not in known), None)) is not None:
            raise no_such(noun, unknown, known, command)
    for name in (checked_name(name, "an outcome") for name in wanted.outcomes):
        reported = exists().where(Conversation.agent_uid == agent.uid, Conversation.outcomes.has_key(name))
        if name not in outcomes and not await session.scalar(select(reported)):
            raise no_such("outcome", name, outcomes, "outcomes")
    return msgspec.structs.replace(
        wanted,
        model=None if wanted.model is None else checked_name(wanted.model, "a model"),
        passed_graders=sorted(set(map(tidy, wanted.passed_graders))),
        passed_labels=sorted(set(map(tidy, wanted.passed_labels))),
        outcomes={tidy(name): happened for name, happened in wanted.outcomes.items()},
    )


def within(agent: Agent, wanted: Selection, asked_at: datetime) -> list[ColumnElement[bool]]:
    """The conversations that the dataset accounts for. Those that arrive while it is built are not among them."""
    where = [Conversation.agent_uid == agent.uid, Conversation.created_at <= asked_at]
    if wanted.since:
        where.append(Conversation.started_at >= wanted.since)
    if wanted.until:
        where.append(Conversation.started_at < wanted.until)
    return where


async def omission_of(
    session: Session, agent: Agent, wanted: Selection, asked_at: datetime
) -> ColumnElement[str | None]:
    """Why a `Conversation` is left out, or null."""
    rules = await in_force(session, agent.uid)
    labelled_good = has_label(Label.passed.is_(True), Label.category == OVERALL)
    wrong_label: list[ColumnElement[bool]] = [
        label_in(category).is_not(True) for category in wanted.passed_labels
    ]
    wrong_label += [~labelled_good] if wanted.labelled_good else []
    not_passed = [
        ~has_ruling([rules.grader(category).digest], Ruling.holds.is_(True))
        for category in wanted.passed_graders
    ]
    wrong_outcome = [_happened(name) != happened for name, happened in wanted.outcomes.items()]

    # An outcome that was asked for by name is not held against a conversation.
    bad_signs = [
        _happened(each.name) if each.polarity is Polarity.BAD else _reported(each.name) == "false"
        for each in await declared_outcomes(session, agent.uid)
        if each.name not in wanted.outcomes
    ]
    bad_signs += [
        has_issue(),
        has_ruling([grader.digest for grader in rules.graders.values()], Ruling.holds.is_(False)),
    ]
    # As for coverage tests, a person's label outranks all else.
    went_badly = has_label(~Label.passed) | (or_(*bad_signs) & ~labelled_good)

    reasons = {
        Omission.NOT_ENDED: ~ended(agent, asked_at),
        Omission.NO_TEXT: Conversation.text_dropped | (Conversation.turn_count == 0),
        Omission.IN_A_TEST: exists().where(
            Test.conversation_uid == Conversation.uid, Test.retired_at.is_(None)
        ),
        Omission.LABEL: or_(false(), *wrong_label),
        Omission.GRADER: or_(false(), *not_passed),
        Omission.OUTCOME: or_(false(), *wrong_outcome),
        Omission.WENT_BADLY: false() if wanted.keep_bad else went_badly,
    }
    return case(*((condition, reason.value) for reason, condition in reasons.items()))


def _reported(outcome: str) -> ColumnElement[str]:
    reported: ColumnElement[str] = Conversation.outcomes[outcome].astext
    return reported


def _happened(outcome: str) -> ColumnElement[bool]:
    """One that was never reported did not happen."""
    return func.coalesce(_reported(outcome), "false") != "false"
