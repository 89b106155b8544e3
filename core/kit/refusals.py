"""The one family of errors that callers may see. Every other error is logged and masked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum


class RefusalCode(StrEnum):
    UNAUTHENTICATED = "UNAUTHENTICATED"
    FORBIDDEN = "FORBIDDEN"
    NOT_FOUND = "NOT_FOUND"
    INVALID_INPUT = "INVALID_INPUT"
    CONFLICT = "CONFLICT"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    RATE_LIMITED = "RATE_LIMITED"
    ALLOWANCE_EXCEEDED = "ALLOWANCE_EXCEEDED"
    ADDRESS_NOT_ALLOWED = "ADDRESS_NOT_ALLOWED"
    PROVIDER_OFF = "PROVIDER_OFF"
    TOOL_PROBE_FAILED = "TOOL_PROBE_FAILED"
    MODEL_NOT_IN_CATALOG = "MODEL_NOT_IN_CATALOG"
    JUDGE_MODEL_NOT_SET = "JUDGE_MODEL_NOT_SET"
    PARAMETER_REJECTED = "PARAMETER_REJECTED"
    ENDPOINT_AGENT = "ENDPOINT_AGENT"
    NO_CONFIGURATION = "NO_CONFIGURATION"
    NO_SNAPSHOT = "NO_SNAPSHOT"
    TOOL_NOT_DEFINED = "TOOL_NOT_DEFINED"
    CONNECTION_FAILED = "CONNECTION_FAILED"
    GATES_NOT_PASSED = "GATES_NOT_PASSED"
    NOT_QUALIFIED = "NOT_QUALIFIED"
    NOT_GRADABLE = "NOT_GRADABLE"
    STALE_DATA = "STALE_DATA"
    NOT_SERVED = "NOT_SERVED"
    NOT_BILLABLE = "NOT_BILLABLE"
    NO_TESTS = "NO_TESTS"
    NOTHING_TO_BUILD = "NOTHING_TO_BUILD"
    ALREADY_COVERED = "ALREADY_COVERED"
    NO_TEST_REACHES_ITS_POINT = "NO_TEST_REACHES_ITS_POINT"
    TRAINER_OFF = "TRAINER_OFF"
    TOO_FEW_EXAMPLES = "TOO_FEW_EXAMPLES"


@dataclass(frozen=True)
class Problem:
    """One mistake in an input, with the line it is on when the input was a file."""

    field: str
    message: str
    line: int | None = None


@dataclass(frozen=True)
class Shortfall:
    needed: int
    left: int


class Refusal(Exception):
    def __init__(
        self,
        code: RefusalCode,
        message: str,
        remedy: str,
        *,
        problems: Sequence[Problem] = (),
        shortfall: Shortfall | None = None,
    ) -> None:
        super().__init__(f"{message} {remedy}")
        self.code = code
        self.message = message
        self.remedy = remedy
        self.problems = tuple(problems)
        self.shortfall = shortfall


def not_found(noun: str, reference: str) -> Refusal:
    """Also the answer for another workspace's row, so that its existence does not leak."""
    return Refusal(
        RefusalCode.NOT_FOUND,
        f"There is no {noun} {reference[:200]!r} in this workspace.",
        "Check the spelling, and that your API key is for the right workspace.",
    )


def invalid(message: str, remedy: str) -> Refusal:
    return Refusal(RefusalCode.INVALID_INPUT, message, remedy)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence to append when `typed` looks like a slip for a known name, else nothing."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(typed[:200].casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""
