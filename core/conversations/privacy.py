"""A workspace's own redaction rules, and how long it keeps text."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum

from sqlalchemy import select

from ..agents.tables import Agent
from ..kit import outbox
from ..kit.database import Session, lock, new_uid
from ..kit.patterns import compile_pattern, pattern_problem
from ..kit.refusals import invalid
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .tables import Privacy

MAX_RULES = 50
MAX_PATTERN_LENGTH = 500
MAX_RETENTION_DAYS = 3650


class Keep(Enum):
    AS_IT_IS = "as it is"


class SweepDue(outbox.Event, frozen=True):
    """Time to drop the text that is past its workspace's retention."""


async def privacy_of(session: Session, workspace_uid: str) -> Privacy:
    stored = await session.get(Privacy, workspace_uid)
    return stored or Privacy(workspace_uid=workspace_uid, retention_days=None, patterns=[], keys=[])


async def retention_by_agent(session: Session) -> dict[str, int]:
    """The days that text is kept, for every agent whose workspace limits them."""
    limited = select(Agent.uid, Privacy.retention_days).join(
        Privacy, Privacy.workspace_uid == Agent.workspace_uid
    )
    return {agent_uid: days for agent_uid, days in await session.execute(limited) if days}


async def set_privacy(
    session: Session,
    caller: Caller,
    retention_days: int | Keep | None,
    patterns: Sequence[str] | None,
    keys: Sequence[str] | None,
    now: datetime,
) -> Privacy:
    """A list that is given replaces the stored one. Redaction rules apply to what arrives from now on."""
    caller.require(Role.ADMIN, "change redaction and retention")
    await lock(session, f"privacy:{caller.workspace_uid}")
    privacy = await privacy_of(session, caller.workspace_uid)
    if max(len(patterns or ()), len(keys or ())) > MAX_RULES:
        raise invalid(
            f"A workspace has at most {MAX_RULES} patterns and {MAX_RULES} keys.", "Join patterns with |."
        )
    had_patterns, had_keys = set(privacy.patterns), set(privacy.keys)
    if patterns is not None:
        privacy.patterns = [_checked_pattern(pattern) for pattern in dict.fromkeys(patterns)]
    if keys is not None:
        privacy.keys = list(dict.fromkeys(checked_name(key, "a key") for key in keys))
    if not (had_patterns.issuperset(privacy.patterns) and had_keys.issuperset(privacy.keys)):
        privacy.rules_set_at = now
    if not isinstance(retention_days, Keep):
        if retention_days is not None and not 1 <= retention_days <= MAX_RETENTION_DAYS:
            raise invalid(
                f"Text cannot be kept for {retention_days} days.",
                f"Give 1 to {MAX_RETENTION_DAYS}, or forever.",
            )
        privacy.retention_days = retention_days
        await outbox.emit(session, SweepDue(), key=new_uid("now"), queue=outbox.Queue.BULK, run_at=now)
    session.add(privacy)
    # A pattern may spell out the very thing that it hides, so only their number is logged.
    details = {
        "retention_days": privacy.retention_days,
        "patterns": len(privacy.patterns),
        "keys": privacy.keys,
    }
    audit.record(session, caller, "privacy.set", caller.workspace_uid, details, now)
    return privacy


def _checked_pattern(pattern: str) -> str:
    problem: str | None
    if len(pattern) > MAX_PATTERN_LENGTH or not pattern.isprintable():
        problem = f"is longer than {MAX_PATTERN_LENGTH} characters, or has a control character"
    elif not (problem := pattern_problem(pattern)) and compile_pattern(pattern).fullmatch(""):
        problem = "matches empty text"
    if problem:
        raise invalid(f"The pattern {pattern[:80]!r} {problem}.", "Correct it. Nothing was changed.")
    return pattern
