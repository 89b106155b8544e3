import msgspec
from sqlalchemy import ColumnElement, ForeignKey, exists, select
from sqlalchemy.orm import Mapped, aliased, mapped_column

from ..kit.database import Json
from ..replays.tables import Replay, ReplayStatus, Run, Side
from .budgets import Terms
from .decisive import Evidence
from .verdict import Verdict


class Check(Run):
    """Its first side is live and its second the candidate."""

    __tablename__ = "checks"
    __mapper_args__ = {"polymorphic_identity": "check"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    verdict: Mapped[Verdict | None]
    left_out_test_uids: Mapped[list[str]]
    stored_evidence: Mapped[Json | None] = mapped_column("evidence")
    continues_uid: Mapped[str | None] = mapped_column(index=True)
    """The inconclusive check that it was started from."""
    shortlist_uid: Mapped[str | None] = mapped_column(index=True)

    @property
    def evidence(self) -> Evidence | None:
        """A decisive check's. It is a copy, to be assigned back after a change."""
        return msgspec.convert(self.stored_evidence, Evidence | None)

    @evidence.setter
    def evidence(self, evidence: Evidence | None) -> None:
        self.stored_evidence = msgspec.to_builtins(evidence)

    @property
    def state(self) -> str:
        """To follow "That check"."""
        return f"gave {self.verdict}" if self.verdict else f"is {self.status}"

    @property
    def terms(self) -> Terms | None:
        return Terms(evidence.margin, evidence.budget) if (evidence := self.evidence) else None


class Comparison(Run):
    __tablename__ = "comparisons"
    __mapper_args__ = {"polymorphic_identity": "comparison"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    repeats: Mapped[int]


def live_passed_a_test() -> ColumnElement[bool]:
    """A condition on `Check`. Without it, no test could have regressed, and a pass proves nothing."""
    live = aliased(Side)
    sides = select(live.uid).where(live.run_uid == Check.uid, live.position == 0).correlate(Check)
    return exists().where(Replay.side_uid.in_(sides), Replay.status == ReplayStatus.PASSED)
