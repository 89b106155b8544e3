"""Seeing a training through: hand it to its trainer once, keep asking after it, and clear up when it ends.

The hand-over is committed before the trainer hears of it. So a worker that takes the job up again only ever looks,
and if the trainer has no trace of the work, the training fails. It is never started a second time.
"""

import asyncio
import errno
import math
import secrets
import shutil
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
import structlog

from ..agents.jobs import lock_job
from ..kit.changes import announce
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.text import clip
from ..replays.tables import RunStatus
from .lines import export
from .protocols import Loss, Trainer, TrainerFailed, TrainingJob, TrainingOptions, TrainingReport
from .tables import Dataset, Split, Training
from .trainers import NO_FOLDER
from .trainings import (
    TrainingDeleted,
    TrainingEvent,
    end_training,
    options_of,
    report_of,
    require_enough,
    stop_topic,
)

START_SECONDS = 3600
ANSWER_SECONDS = 120
LONGEST_SILENCE = timedelta(hours=1)
MAX_LOSSES = 500
MAX_NOTES = 20
MAX_WORDS_LENGTH = 1_000
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR)
NO_TRACE = (
    "The trainer has no trace of this training. It may have been interrupted as it was being started. "
    "Nothing was started in its place."
)

log = structlog.get_logger()


async def run_training(runtime: Runtime, trainers: Sequence[Trainer], event: TrainingEvent) -> None:
    trainer, job = _trainer_and_job(runtime, trainers, event)
    async with runtime.database.transaction() as session:
        training = await session.get(Training, event.uid)
    if training:
        job = replace(job, options=options_of(training), reference=training.reference)
    if training and not training.has_ended:
        unanswered = None
        if training.handed_over_at is None and await _hand_over(runtime, training, job):
            job, unanswered = await _start(runtime, trainer, job)
        await _follow(runtime, trainer, job, unanswered)
    await _clear_up(runtime, trainer, job)


async def fail_training(
    runtime: Runtime, trainers: Sequence[Trainer], event: TrainingEvent, cause: str
) -> None:
    async with runtime.database.transaction() as session:
        await _fail(session, event.uid, cause, runtime.clock())
        training = await session.get(Training, event.uid)
    # This is the last attempt, so there is nobody to hand a further failure to.
    with suppress(Exception):
        trainer, job = _trainer_and_job(runtime, trainers, event)
        await _clear_up(runtime, trainer, replace(job, reference=training.reference if training else None))


async def remove_files(runtime: Runtime, trainers: Sequence[Trainer], event: TrainingDeleted) -> None:
    try:
        trainer, job = _trainer_and_job(runtime, trainers, event)
        await _clear_up(runtime, trainer, replace(job, reference=event.reference))
    finally:
        if runtime.settings.training_dir:
            await _remove(runtime.settings.training_dir / event.uid)


def _trainer_and_job(
    runtime: Runtime, trainers: Sequence[Trainer], event: TrainingEvent
) -> tuple[Trainer, TrainingJob]:
    trainer = next((each for each in trainers if each.name == event.trainer), None)
    if trainer is None or runtime.settings.training_dir is None:
        cause = NO_FOLDER if trainer else f"The worker has no trainer {event.trainer}."
        raise Refusal(RefusalCode.TRAINER_OFF, cause, "Tell the operator.")
    folder = runtime.settings.training_dir.absolute() / event.uid
    return trainer, TrainingJob(event.uid, event.base_model, TrainingOptions(), folder)


async def _fail(session: Session, uid: str, cause: str, now: datetime) -> None:
    if training := await lock_job(session, Training, uid):
        await end_training(session, training, RunStatus.FAILED, now, clip(cause, MAX_WORDS_LENGTH))


async def _hand_over(runtime: Runtime, training: Training, job: TrainingJob) -> bool:
    """Write the files, and say whether it falls to this worker to start the trainer."""
    async with runtime.database.transaction() as session:
        dataset = await session.get_one(Dataset, training.dataset_uid)
    require_enough(dataset)
    try:
        job.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for split, path in ((Split.TRAIN, job.train_file), (Split.VALIDATION, job.validation_file)):
            draft = path.with_suffix(f".{secrets.token_hex(4)}.jsonl")
            with draft.open("wb") as file:
                async for lines in export(runtime, dataset, [split]):
                    await asyncio.to_thread(file.write, lines)
            draft.replace(path)
    except OSError as error:
        # A lost connection to PostgreSQL is an OSError too, and is worth another attempt.
        if error.errno not in DISK_ERRORS:
            raise
        message = f"The dataset could not be written to the training's folder: {error.strerror}."
        raise Refusal(RefusalCode.TRAINER_OFF, message, "Tell the operator.") from None
    async with runtime.database.transaction() as session:
        locked = await lock_job(session, Training, job.uid)
        if locked is None or locked.handed_over_at:
            return False
        locked.handed_over_at, locked.status = runtime.clock(), RunStatus.RUNNING
        await _store(session, locked, TrainingReport(activity="Starting."))
    return True


async def _start(runtime: Runtime, trainer: Trainer, job: TrainingJob) -> tuple[TrainingJob, str | None]:
    """The job with its reference or else, if the trainer may have started without saying so, what went wrong."""
    try:
        async with asyncio.timeout(START_SECONDS):
            job = replace(job, reference=await trainer.start(job))
    except Exception as error:
        failure = _as_failure(error, job)
        if not failure.transient:
            async with runtime.database.transaction() as session:
                await _fail(session, job.uid, failure.reason, runtime.clock())
        return job, failure.reason
    async with runtime.database.transaction() as session:
        if training := await session.get(Training, job.uid):
            training.reference = job.reference
    return job, None


async def _follow(runtime: Runtime, trainer: Trainer, job: TrainingJob, unanswered: str | None) -> None:
    began = heard_at = runtime.clock()
    # A worker that has only lost its lease may still be starting it.
    grace = timedelta(seconds=2 * runtime.settings.lease_seconds)
    wakings = runtime.changes.watch(stop_topic(job.uid), at_least_every=trainer.look_seconds)
    async with aclosing(wakings):
        async for _ in wakings:
            async with runtime.database.transaction() as session:
                if await lock_job(session, Training, job.uid) is None:
                    return
            answer, now = await _look(trainer, job), runtime.clock()
            async with runtime.database.transaction() as session:
                if (training := await lock_job(session, Training, job.uid)) is None:
                    return
                if isinstance(answer, TrainingReport):
                    heard_at = now
                    await _record(session, training, answer, now)
                elif answer is None:
                    if now - began > grace:
                        await _fail(session, job.uid, unanswered or NO_TRACE, now)
                elif answer.transient and now - heard_at < LONGEST_SILENCE:
                    waiting = f"{answer.reason} Asking again."
                    await _store(
                        session, training, msgspec.structs.replace(report_of(training), activity=waiting)
                    )
                else:
                    await _fail(session, job.uid, answer.reason, now)
                if training.has_ended:
                    return


async def _look(trainer: Trainer, job: TrainingJob) -> TrainingReport | TrainerFailed | None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await trainer.look(job)
    except Exception as error:
        return _as_failure(error, job)


def _as_failure(error: Exception, job: TrainingJob) -> TrainerFailed:
    """Whatever a plugin lets through, such as a refused connection, is no reason to throw away hours of training."""
    if isinstance(error, TrainerFailed):
        return error
    log.warning("trainer did not answer", training=job.uid, error=error)
    return TrainerFailed("The trainer did not answer.", transient=True)


async def _record(session: Session, training: Training, report: TrainingReport, now: datetime) -> None:
    await _store(session, training, report)
    if report.state == "succeeded" and report.model:
        await end_training(session, training, RunStatus.FINISHED, now)
    elif report.state != "running":
        cause = report.activity if report.state == "failed" else ""
        await _fail(session, training.uid, cause or "The trainer gave no model, and did not say why.", now)


async def _store(session: Session, training: Training, report: TrainingReport) -> None:
    tidied = msgspec.structs.replace(
        report,
        activity=clip(report.activity, MAX_WORDS_LENGTH),
        losses=_thinned(report.losses),
        notes=[clip(note, MAX_WORDS_LENGTH) for note in report.notes[:MAX_NOTES]],
    )
    if (stored := msgspec.to_builtins(tidied)) != training.report:
        training.report = stored
        await announce(session, training.uid)


def _thinned(losses: Sequence[Loss]) -> list[Loss]:
    """Evenly, keeping the latest. JSON has no way to write a loss that is not a number."""
    finite = [each for each in losses if math.isfinite((each.train or 0) + (each.validation or 0))]
    kept = set()
    for series in ("train", "validation"):
        own = [each for each in finite if getattr(each, series) is not None]
        kept.update(own[:: -max(1, math.ceil(len(own) / MAX_LOSSES))])
    return [each for each in finite if each in kept]


async def _stop(runtime: Runtime, trainer: Trainer, job: TrainingJob) -> None:
    """A hosted training that is left going still costs money, so an outage is waited out."""
    began = runtime.clock()
    while True:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await trainer.stop(job)
        except Exception as error:
            if not _as_failure(error, job).transient or runtime.clock() - began > LONGEST_SILENCE:
                log.error("training not stopped", training=job.uid, error=error)
                return None
        await asyncio.sleep(trainer.look_seconds)


async def _clear_up(runtime: Runtime, trainer: Trainer, job: TrainingJob) -> None:
    try:
        await _stop(runtime, trainer, job)
    finally:
        for path in job.folder.glob("*.jsonl"):
            path.unlink(missing_ok=True)
    async with runtime.database.transaction() as session:
        training = await session.get(Training, job.uid)
    if training is None or training.deleted_at:
        await _remove(job.folder)


async def _remove(folder: Path) -> None:
    await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
