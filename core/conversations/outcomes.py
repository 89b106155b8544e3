"""Turning feedback, scores and metadata into an agent's declared outcomes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import delete, select

from ..agents.agents import get_agent
from ..agents.declared import declared_name
from ..agents.tables import Agent
from ..kit import outbox
from ..kit.database import Session, new_uid
from ..kit.reading import Unreadable
from ..kit.refusals import invalid
from ..kit.text import checked_name, tidy
from ..workspaces import audit
from ..workspaces.callers import Caller
from .decoding import read_dollars, read_flag
from .state import Facts
from .tables import OutcomeMapping
from .values import Scalar

NAMED_OUTCOME = "outcomes."
MAX_EQUALS = 50


class MappingsChanged(outbox.Event, frozen=True):
    agent_uid: str


@dataclass(frozen=True)
class Rule:
    """With no condition, the field has to be a yes or a no itself."""

    field: str
    equals: Sequence[str] = ()
    at_least: Decimal | None = None
    at_most: Decimal | None = None
    as_amount: bool = False


def outcomes_of(facts: Facts, mappings: Sequence[OutcomeMapping]) -> dict[str, bool | str]:
    """An outcome that was sent as such outranks one that is mapped."""
    found: dict[str, bool | str | None] = {}
    for key, value in facts.metadata.items():
        if key.startswith(NAMED_OUTCOME):
            flag = read_flag(value)
            found[key.removeprefix(NAMED_OUTCOME)] = _amount(value) if flag is None else flag
    for mapping in mappings:
        if mapping.field in facts.metadata:
            found[mapping.outcome] = _apply(mapping, facts.metadata[mapping.field])
    return (
        facts.kept_outcomes
        | {name: value for name, value in found.items() if value is not None}
        | facts.outcomes
    )


def _apply(mapping: OutcomeMapping, value: Scalar) -> bool | str | None:
    """None where the value cannot answer the rule. Unknown is not a no."""
    if mapping.as_amount:
        return _amount(value)
    if mapping.equals:
        wanted = [each.strip().casefold() for each in mapping.equals]
        number = _number(value)
        return str(value).strip().casefold() in wanted or (
            number is not None and number in map(_number, wanted)
        )
    if mapping.at_least is None and mapping.at_most is None:
        return read_flag(value)
    if (number := _number(value)) is None:
        return None
    return (mapping.at_least is None or number >= mapping.at_least) and (
        mapping.at_most is None or number <= mapping.at_most
    )


def _number(value: Scalar) -> Decimal | None:
    with suppress(ArithmeticError):
        if (number := Decimal(str(int(value) if isinstance(value, bool) else value))).is_finite():
            return number
    return None


def _amount(value: Scalar) -> bool | str | None:
    with suppress(Unreadable):
        if (amount := read_dollars(value)) is not None:
            return format(amount, "f") if amount else False
    return None


async def mappings_by_agent(session: Session, agent_uids: Sequence[str]) -> dict[str, list[OutcomeMapping]]:
    found: dict[str, list[OutcomeMapping]] = {uid: [] for uid in agent_uids}
    for mapping in await session.scalars(
        select(OutcomeMapping).where(OutcomeMapping.agent_uid.in_(agent_uids))
    ):
        found[mapping.agent_uid].append(mapping)
    return found


async def map_outcome(
    session: Session, caller: Caller, reference: str, outcome: str, rule: Rule | None, now: datetime
) -> Agent:
    """Without a rule, the mapping is removed. Stored conversations follow in the background."""
    agent = await get_agent(session, caller, reference, to_change=True)
    outcome = tidy(outcome)
    await session.execute(delete(OutcomeMapping).filter_by(agent_uid=agent.uid, outcome=outcome))
    if rule:
        await declared_name(session, agent, outcome)
        bounded = rule.at_least is not None or rule.at_most is not None
        if bool(rule.equals) + bounded + rule.as_amount > 1 or len(rule.equals) > MAX_EQUALS:
            raise invalid(
                "A mapping has one kind of condition.",
                f"Give up to {MAX_EQUALS} values, or bounds, or ask for the amount.",
            )
        session.add(
            OutcomeMapping(
                agent_uid=agent.uid,
                outcome=outcome,
                field=checked_name(rule.field, "a field"),
                equals=[checked_name(value, "a value") for value in rule.equals],
                at_least=rule.at_least,
                at_most=rule.at_most,
                as_amount=rule.as_amount,
            )
        )
    await outbox.emit(
        session, MappingsChanged(agent.uid), key=new_uid("map"), queue=outbox.Queue.BULK, run_at=now
    )
    details = {"agent": agent.name, "outcome": outcome, "field": rule.field if rule else None}
    audit.record(session, caller, "outcome.mapped", agent.uid, details, now)
    return agent
