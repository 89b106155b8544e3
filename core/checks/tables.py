from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from ..replays.tables import Run
from .verdict import Verdict


class Check(Run):
    """Its first side is live and its second the candidate."""

    __tablename__ = "checks"
    __mapper_args__ = {"polymorphic_identity": "check"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    verdict: Mapped[Verdict | None]
    left_out_test_uids: Mapped[list[str]]


class Comparison(Run):
    __tablename__ = "comparisons"
    __mapper_args__ = {"polymorphic_identity": "comparison"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    repeats: Mapped[int]
