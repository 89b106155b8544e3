"""Tests that a trained model has seen: those added since its dataset, from its conversations or asking the same.

They stay in a check, since the model can still regress on them. But its passes there show little.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ARRAY, BigInteger, ColumnElement, any_, bindparam, exists, func, select
from sqlalchemy.orm import aliased

from ..checks.proposals import Proposal
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import count
from ..replays.own_models import OwnModel, own_model_of
from ..replays.runs import sides_of
from ..replays.tables import Replay, Run, Serving, Test
from ..replays.tests import definition_of
from .likeness import asked_by, fingerprint_of
from .tables import Entry, Omission, Split, Training


@dataclass(frozen=True)
class Exposure:
    training: Training
    seen: int
    tests: int

    @property
    def warnings(self) -> list[str]:
        warning = (
            f"The candidate was trained on the customers of {self.seen:,} of the "
            f"{count(self.tests, 'test')}, so its passes there show little."
        )
        return [warning] if self.seen else []


def _is_in(dataset_uid: str) -> ColumnElement[bool]:
    """A condition on `Test`."""
    entry, same = aliased(Entry), aliased(Entry)
    repeats_one = (entry.omission == Omission.DUPLICATE) & exists().where(
        same.dataset_uid == entry.dataset_uid, same.digest == entry.digest, same.split == Split.TRAIN
    )
    return exists().where(
        entry.conversation_uid == Test.conversation_uid,
        entry.dataset_uid == dataset_uid,
        (entry.split == Split.TRAIN) | repeats_one,
    )


async def _seen_among(session: Session, dataset_uid: str, *which: ColumnElement[bool]) -> list[Test]:
    rows = (await session.execute(select(Test, _is_in(dataset_uid)).where(*which).order_by(Test.seq))).all()
    asking = {
        test.uid: fingerprint_of(asked)
        for test, _ in rows
        if (asked := asked_by(definition_of(test).customer))
    }
    every = (
        select(func.unnest(Entry.questions).label("question"))
        .where(Entry.dataset_uid == dataset_uid, Entry.split == Split.TRAIN)
        .subquery()
    )
    wanted = bindparam(None, list(asking.values()), type_=ARRAY(BigInteger))
    taught = set(
        await session.scalars(select(every.c.question).where(every.c.question == any_(wanted)).distinct())
    )
    return [test for test, is_in in rows if is_in or asking.get(test.uid) in taught]


async def seen_tests(session: Session, agent_uid: str, dataset_uid: str) -> list[Test]:
    return await _seen_among(session, dataset_uid, Test.agent_uid == agent_uid, Test.retired_at.is_(None))


def all_seen() -> Refusal:
    return Refusal(
        RefusalCode.NO_TESTS,
        "Every test has a customer that the model was trained on, so passing would prove nothing.",
        "Add tests that ask other things, or train on a new dataset, which leaves the present tests out.",
    )


async def training_behind(session: Session, agent_uid: str, name: str, address: str) -> Training | None:
    """The one whose model has been served under this name at this URL. There is never a second."""
    for serving in await session.scalars(select(Serving).where(Serving.agent_uid == agent_uid)):
        served = own_model_of(serving.own_model)
        if (served.name, served.address) == (name, address):
            return await session.get(Training, serving.owner_uid)
    return None


async def _exposure(
    session: Session, agent_uid: str, own: OwnModel | None, test_uids: Collection[str]
) -> Exposure | None:
    if own is None or (training := await training_behind(session, agent_uid, own.name, own.address)) is None:
        return None
    seen = await _seen_among(session, training.dataset_uid, Test.uid.in_(test_uids))
    return Exposure(training, len(seen), len(test_uids))


async def vet(session: Session, proposal: Proposal) -> list[str]:
    """Warnings for a check that is about to start, whose candidate may be a trained model."""
    tests = [test.uid for test in proposal.tests]
    if (exposure := await _exposure(session, proposal.agent.uid, proposal.sides[1].own_model, tests)) is None:
        return []
    if exposure.seen == exposure.tests:
        raise all_seen()
    return exposure.warnings


async def exposures_of(session: Session, check_uids: Sequence[str]) -> dict[str, Exposure | None]:
    """None for a check whose candidate is no trained model."""
    found: dict[str, Exposure | None] = dict.fromkeys(check_uids)
    for uid, (_, candidate) in (await sides_of(session, check_uids)).items():
        if candidate.own_model:
            tests = set(
                await session.scalars(select(Replay.test_uid).where(Replay.run_uid == uid).distinct())
            )
            agent_uid = (await session.execute(select(Run.agent_uid).where(Run.uid == uid))).scalar_one()
            found[uid] = await _exposure(session, agent_uid, own_model_of(candidate.own_model), tests)
    return found
