"""The plain values that importers produce. Fragments, turns and calls are also stored, as they are defined here."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal

import msgspec

from ..chat.usage import Usage

MAIN_STEP = "main"

Scalar = str | bool | int | float


class Value(msgspec.Struct, omit_defaults=True, gc=False):
    """None is part of a cycle, so the garbage collector is spared the very many of them."""


class ToolCall(Value):
    id: str
    name: str
    arguments: str = "{}"


class Turn(Value):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    step: str = MAIN_STEP
    snapshot: int | None = None
    """For the agent's turn, the index of the snapshot that produced it, if that is not the first."""


class Snapshot(Value):
    """How a step was configured. What a source does not log is None."""

    model: str | None = None
    prompt: str | None = None
    values: dict[str, str] = {}
    """Makes `prompt` a declared template, with these for its `{{placeholders}}`."""
    tools: list[dict[str, Any]] | None = None
    parameters: dict[str, Any] | None = None
    step: str = MAIN_STEP


class ModelCall(Value):
    model: str | None = None
    """The model that answered. Without it, the model of the step's snapshot is taken."""
    usage: Usage | None = None
    at: datetime | None = None
    step: str = MAIN_STEP
    summed: bool = False
    """The usage is a total over several calls, so its size says nothing about long-context prices."""


class Record(Value, tag="record"):
    """A conversation, or news about one. What is None is left as it was."""

    id: str
    started_at: datetime | None = None
    last_at: datetime | None = None
    ended: bool | None = None
    ending: str | None = None
    turns: list[Turn] | None = None
    calls: list[ModelCall] | None = None
    snapshots: list[Snapshot] | None = None
    outcomes: dict[str, bool | str | None] = {}
    """An amount is a decimal string, and None takes an outcome back."""
    metadata: dict[str, Scalar] = {}
    cost: Decimal | None = None


class Kind(StrEnum):
    MODEL = "model"
    """One call to a model."""
    AGENT = "agent"
    """Work around calls. Its usage counts only while nothing under it reports any."""
    TOOL = "tool"
    IGNORED = "ignored"
    """Not the agent's work, such as a scorer's. Nothing under it counts either."""


class Fragment(Value, tag="fragment"):
    """A span or a run, or a piece of one. Pieces may come in any order, at any time, and more than once."""

    trace: str
    id: str
    parent: str | None = None
    kind: Kind | None = None
    version: int = 0
    """A higher version replaces a lower one. Pieces of one version fill in each other's gaps."""
    part: str = ""
    """Pieces with different parts add their `input` and `output` together, in the order of this text."""
    conversation: str | None = None
    step: str | None = None
    """It holds for everything under this fragment that names no step itself."""
    conversation_declared: bool | None = None
    step_declared: bool | None = None
    """The user chose that name for Duet, so it outranks those that a framework put elsewhere in the trace."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    failed: bool | None = None
    requested_model: str | None = None
    model: str | None = None
    usage: Usage | None = None
    cost: Decimal | None = None
    input: list[Turn] = []
    """All that was sent, from the system prompt on."""
    output: list[Turn] = []
    tools: list[dict[str, Any]] | None = None
    parameters: dict[str, Any] | None = None
    metadata: dict[str, Scalar] = {}


class Rejected(Value):
    cause: str
    position: str = ""


Item = Record | Fragment
