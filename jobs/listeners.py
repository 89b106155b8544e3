"""Which job each event starts."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import structlog

from ..core.alerts.delivery import deliver, give_up_delivery
from ..core.alerts.dispatch import DeliveryDue
from ..core.catalog.admission import ModelReleased
from ..core.catalog.discovery import ShutdownsAnnounced
from ..core.checks.checks import CHECK, CheckStarted
from ..core.checks.comparisons import COMPARISON, ComparisonStarted
from ..core.checks.rounds import DECISIVE_CHECK, DecisiveCheckStarted
from ..core.conversations.connections import SyncDue
from ..core.conversations.outcomes import MappingsChanged
from ..core.conversations.privacy import SweepDue
from ..core.conversations.syncing import end_sync, sync
from ..core.conversations.upkeep import follow_mappings, sweep
from ..core.findings.builds import BUILD, BuildStarted
from ..core.findings.forgetting import drop_old_quotes
from ..core.findings.judging import JudgingDue, judge_production, rest_judging
from ..core.findings.stress import StressStarted, play_stress
from ..core.fixes.forgetting import drop_old_patch_reasons
from ..core.fixes.proofs import FixProofStarted
from ..core.fixes.proving import play_proof
from ..core.graders.backfills import GradingStarted
from ..core.graders.gradings import fail_grading, run_grading
from ..core.graders.in_code import ConversationsEnded, grade_in_code
from ..core.kit.outbox import Event
from ..core.kit.runtime import Runtime
from ..core.releases.alerts import announce_shutdowns
from ..core.releases.checking import ReleaseCheckDue, check_release, pass_over, queue_release_checks
from ..core.replays.runner import play_run
from ..core.replays.runs import RunStarted, fail_run
from ..core.rollouts.forgetting import drop_old_text
from ..core.rollouts.recounting import drop_old_tallies
from ..core.training.building import build_dataset, fail_dataset
from ..core.training.datasets import DatasetRequested
from ..core.training.forgetting import drop_old_examples
from ..core.training.running import fail_training, remove_files, run_training
from ..core.training.trainings import TrainingDeleted, TrainingRequested
from ..core.training.verification import VERIFICATION, VerificationStarted
from ..core.workflows.candidate_checks import CandidateCheckStarted
from ..core.workflows.candidate_stages import advance_candidate_check, stop_candidate_check
from ..plugins.manager import load_channel_types, load_importers, load_trainers

E = TypeVar("E", bound=Event)

log = structlog.get_logger()


@dataclass(frozen=True)
class Listener(Generic[E]):
    event: type[E]
    run: Callable[[Runtime, E], Awaitable[object]]
    give_up: Callable[[Runtime, E, str], Awaitable[None]]
    """Told why the job cannot be done, so that nobody is left waiting for it."""


async def _fail_run(runtime: Runtime, event: RunStarted, cause: str) -> None:
    async with runtime.database.transaction() as session:
        await fail_run(session, event.run_uid, cause, runtime.clock())


async def _fail_grading(runtime: Runtime, event: GradingStarted, cause: str) -> None:
    async with runtime.database.transaction() as session:
        await fail_grading(session, event.grading_uid, cause, runtime.clock())


async def _rest_judging(runtime: Runtime, event: JudgingDue, cause: str) -> None:
    async with runtime.database.transaction() as session:
        await rest_judging(session, event.agent_uid, cause.rstrip("."), runtime.clock())


async def _sweep(runtime: Runtime, _: SweepDue) -> None:
    await sweep(runtime)
    await drop_old_text(runtime, runtime.clock())
    await drop_old_quotes(runtime)
    await drop_old_patch_reasons(runtime)
    await drop_old_examples(runtime)
    await drop_old_tallies(runtime)


async def _log(_: Runtime, event: Event, cause: str) -> None:
    log.error("job given up", job=type(event).__name__, cause=cause)


_importers = cache(load_importers)
_channel_types = cache(load_channel_types)
_trainers = cache(load_trainers)

_ALL: list[Listener[Any]] = [
    Listener(CheckStarted, lambda runtime, event: play_run(runtime, CHECK, event.run_uid), _fail_run),
    Listener(
        DecisiveCheckStarted,
        lambda runtime, event: play_run(runtime, DECISIVE_CHECK, event.run_uid),
        _fail_run,
    ),
    Listener(
        ComparisonStarted, lambda runtime, event: play_run(runtime, COMPARISON, event.run_uid), _fail_run
    ),
    Listener(BuildStarted, lambda runtime, event: play_run(runtime, BUILD, event.run_uid), _fail_run),
    Listener(StressStarted, lambda runtime, event: play_stress(runtime, event.run_uid), _fail_run),
    Listener(FixProofStarted, lambda runtime, event: play_proof(runtime, event.run_uid), _fail_run),
    Listener(ConversationsEnded, lambda runtime, event: grade_in_code(runtime, event.agent_uid), _log),
    Listener(JudgingDue, lambda runtime, event: judge_production(runtime, event.agent_uid), _rest_judging),
    Listener(GradingStarted, lambda runtime, event: run_grading(runtime, event.grading_uid), _fail_grading),
    Listener(
        CandidateCheckStarted,
        lambda runtime, event: advance_candidate_check(runtime, event.uid),
        lambda runtime, event, cause: stop_candidate_check(runtime, event.uid, cause),
    ),
    Listener(
        DatasetRequested,
        lambda runtime, event: build_dataset(runtime, event.uid),
        lambda runtime, event, cause: fail_dataset(runtime, event.uid, cause),
    ),
    Listener(
        TrainingRequested,
        lambda runtime, event: run_training(runtime, _trainers(), event),
        lambda runtime, event, cause: fail_training(runtime, _trainers(), event, cause),
    ),
    Listener(TrainingDeleted, lambda runtime, event: remove_files(runtime, _trainers(), event), _log),
    Listener(
        VerificationStarted, lambda runtime, event: play_run(runtime, VERIFICATION, event.run_uid), _fail_run
    ),
    Listener(ModelReleased, lambda runtime, event: queue_release_checks(runtime, event.model_uid), _log),
    Listener(
        ReleaseCheckDue,
        lambda runtime, event: check_release(runtime, event.uid),
        lambda runtime, event, cause: pass_over(runtime, event.uid, cause),
    ),
    Listener(ShutdownsAnnounced, lambda runtime, _: announce_shutdowns(runtime), _log),
    Listener(SyncDue, lambda runtime, event: sync(runtime, _importers().connectors, event), end_sync),
    Listener(DeliveryDue, lambda runtime, event: deliver(runtime, _channel_types(), event), give_up_delivery),
    Listener(SweepDue, _sweep, _log),
    Listener(MappingsChanged, lambda runtime, event: follow_mappings(runtime, event.agent_uid), _log),
]
LISTENERS = {listener.event.__name__: listener for listener in _ALL}
