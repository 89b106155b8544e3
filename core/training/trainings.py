"""Trainings: every reason to refuse one while that is free, and starting, cancelling and deleting it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import exists, func, select

from ..agents.jobs import already_ended
from ..kit import outbox
from ..kit.changes import announce
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode, invalid, not_found
from ..kit.settings import Settings
from ..kit.text import count
from ..replays.servings import retire_serving
from ..replays.tables import RunStatus, Test
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .cautions import cautions_of
from .datasets import built_dataset
from .exposure import seen_tests
from .protocols import Trainer, TrainingOptions, TrainingReport
from .tables import Dataset, Entry, Omission, Split, Training
from .trainers import choose, offers

FEWEST_EXAMPLES = 10
FEW_EXAMPLES = 50
MOST_AT_ONCE = 3
RANGES = {"epochs": (1, 50), "batch_size": (1, 256), "rank": (1, 256), "max_tokens": (16, 1_000_000)}


class TrainingEvent(outbox.Event, frozen=True):
    """It holds enough to stop the work, since the training's row may be gone by the time that it is heard."""

    uid: str
    trainer: str
    base_model: str


class TrainingRequested(TrainingEvent, frozen=True):
    pass


class TrainingDeleted(TrainingEvent, frozen=True):
    reference: str | None


@dataclass(frozen=True)
class Request:
    dataset_uid: str
    trainer: str | None
    base_model: str | None
    options: TrainingOptions


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    trainer: str
    base_model: str
    notes: list[str]


def report_of(training: Training) -> TrainingReport:
    return msgspec.convert(training.report, TrainingReport)


def options_of(training: Training) -> TrainingOptions:
    return msgspec.convert(training.options, TrainingOptions)


def stop_topic(uid: str) -> str:
    return f"{uid}:stop"


async def plan_training(
    session: Session, caller: Caller, settings: Settings, trainers: Sequence[Trainer], request: Request
) -> Plan:
    dataset = await built_dataset(session, caller, request.dataset_uid)
    _require_sane(request.options)
    trainer, base = choose(await offers(session, settings, trainers), request.trainer, request.base_model)
    require_enough(dataset)
    return Plan(dataset, trainer, base, await _notes(session, dataset, request.options))


def _require_sane(options: TrainingOptions) -> None:
    for name, (least, most) in RANGES.items():
        if (given := getattr(options, name)) is not None and not least <= given <= most:
            raise invalid(f"The {name.replace('_', ' ')} cannot be {given:,}.", f"Give {least} to {most:,}.")
    if (rate := options.learning_rate) is not None and not (math.isfinite(rate) and 0 < rate < 1):
        raise invalid(f"The learning rate cannot be {rate}.", "Give a small number above 0, such as 0.0002.")


def require_enough(dataset: Dataset) -> None:
    if (examples := dataset.examples(Split.TRAIN)) < FEWEST_EXAMPLES:
        raise Refusal(
            RefusalCode.TOO_FEW_EXAMPLES,
            f"Dataset {dataset.number} has {count(examples, 'example')} to train on, "
            f"and a training needs {FEWEST_EXAMPLES}.",
            "See what it left out, and build another from more conversations.",
        )


async def _notes(session: Session, dataset: Dataset, options: TrainingOptions) -> list[str]:
    notes = await cautions_of(session, dataset)
    if seen := await seen_tests(session, dataset.agent_uid, dataset.uid):
        notes.append(
            f"It has the customers of {count(len(seen), 'newer test')}, on which the model cannot be "
            "verified. A new dataset would leave them out."
        )
    elif not await session.scalar(
        select(exists().where(Test.agent_uid == dataset.agent_uid, Test.retired_at.is_(None)))
    ):
        notes.append(
            "The agent has no tests to verify the model on. Build them first, and then a dataset that leaves them out."
        )
    if dataset.examples(Split.TRAIN) < FEW_EXAMPLES:
        notes.append(
            f"With fewer than {FEW_EXAMPLES} examples, a model may learn them by heart and little else."
        )
    if not dataset.examples(Split.VALIDATION):
        notes.append("The dataset has no validation examples, so there will be no validation loss.")
    for omission, why in ((Omission.BROKEN_TOOL_CALLS, "broken tool calls"), (Omission.TOO_LONG, "length")):
        if left_out := dataset.counts.get(omission):
            notes.append(f"The dataset left out {count(left_out, 'conversation')} for {why}.")
    if options.max_tokens and dataset.longest_tokens > options.max_tokens:
        over = select(func.count()).where(
            Entry.dataset_uid == dataset.uid, Entry.tokens > options.max_tokens, Entry.messages.is_not(None)
        )
        then = "leaves them out" if options.skip_long else "stops before it trains if any is"
        notes.append(
            f"By a rough count, {count(await session.scalar(over) or 0, 'example')} may be over "
            f"{options.max_tokens:,} tokens. The trainer counts exactly, and {then}."
        )
    return notes


async def start_training(
    session: Session,
    caller: Caller,
    settings: Settings,
    trainers: Sequence[Trainer],
    request: Request,
    now: datetime,
) -> Training:
    caller.require(Role.ADMIN, "start a training")
    # Locked, so that it is not deleted from under the training.
    await built_dataset(session, caller, request.dataset_uid, to_change=True)
    plan = await plan_training(session, caller, settings, trainers, request)
    await lock(session, f"trainings:{caller.workspace_uid}")
    going = select(func.count()).where(
        Training.workspace_uid == caller.workspace_uid, Training.ended_at.is_(None)
    )
    if (await session.scalar(going) or 0) >= MOST_AT_ONCE:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED,
            f"A workspace has at most {MOST_AT_ONCE} trainings under way.",
            "Wait for one to end, or cancel it.",
        )
    training = Training(
        uid=new_uid("trn"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        agent_uid=plan.dataset.agent_uid,
        started_by=caller.email,
        ended_at=None,
        dataset_uid=plan.dataset.uid,
        trainer=plan.trainer,
        base_model=plan.base_model,
        options=msgspec.to_builtins(request.options),
        status=RunStatus.QUEUED,
        error=None,
        handed_over_at=None,
        reference=None,
        report=msgspec.to_builtins(TrainingReport(activity="Waiting for a worker.")),
        serving_uid=None,
        deleted_at=None,
    )
    session.add(training)
    event = TrainingRequested(training.uid, plan.trainer, plan.base_model)
    await outbox.emit(session, event, key=training.uid, queue=outbox.Queue.BULK, run_at=now)
    details = {"dataset": plan.dataset.uid, "trainer": plan.trainer, "base_model": plan.base_model}
    audit.record(session, caller, "training.started", training.uid, details, now)
    return training


async def get_training(session: Session, caller: Caller, uid: str, *, to_change: bool = False) -> Training:
    training = await owned(session, caller, Training, uid, "training", for_update=to_change)
    if training.deleted_at:
        raise not_found("training", uid)
    return training


async def end_training(
    session: Session, training: Training, status: RunStatus, now: datetime, error: str | None = None
) -> None:
    """The caller holds its row lock. Its job then stops the trainer."""
    training.status, training.ended_at, training.error = status, now, error
    await announce(session, training.uid)
    await announce(session, stop_topic(training.uid))


async def cancel_training(session: Session, caller: Caller, uid: str, now: datetime) -> Training:
    caller.require(Role.ADMIN, "cancel a training")
    training = await get_training(session, caller, uid, to_change=True)
    if training.status is RunStatus.CANCELLED:
        return training
    if training.has_ended:
        raise already_ended("The training")
    await end_training(session, training, RunStatus.CANCELLED, now)
    audit.record(session, caller, "training.cancelled", uid, {}, now)
    return training


async def delete_training(session: Session, caller: Caller, uid: str, now: datetime) -> str:
    """Its files go, the model among them. Checks of it stay, and so does a rollout's candidate."""
    caller.require(Role.ADMIN, "delete trainings")
    await _discard(session, await get_training(session, caller, uid, to_change=True), now)
    audit.record(session, caller, "training.deleted", uid, {}, now)
    return uid


async def discard_trainings_of(session: Session, agent_uid: str, now: datetime) -> None:
    own = select(Training).where(Training.agent_uid == agent_uid, Training.deleted_at.is_(None))
    for training in (await session.scalars(own.with_for_update())).all():
        await _discard(session, training, now)


async def _discard(session: Session, training: Training, now: datetime) -> None:
    if not training.has_ended:
        await end_training(session, training, RunStatus.CANCELLED, now)
    if training.serving_uid:
        await retire_serving(session, training.serving_uid, now)
    training.deleted_at, training.serving_uid = now, None
    event = TrainingDeleted(training.uid, training.trainer, training.base_model, training.reference)
    await outbox.emit(session, event, key=training.uid, queue=outbox.Queue.BULK, run_at=now)


async def trainings_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[Training]]:
    kept = (Training.workspace_uid == caller.workspace_uid, Training.deleted_at.is_(None))
    return await pages_by_parent(
        session, Training, Training.agent_uid, agent_uids, *kept, window=window, newest_first=True
    )
