from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ..replays.tables import Run
from ..workspaces.tables import WorkspaceRow
from .rule import ProofVerdict


class FixProof(Run):
    """Its first side is unpatched, and each later one is the patch of that number."""

    __tablename__ = "fix_proofs"
    __mapper_args__ = {"polymorphic_identity": "fix_proof"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    finding_uid: Mapped[str | None]
    check_uid: Mapped[str | None]
    """In Make it pass, the check that did not."""
    judge_model_uid: Mapped[str] = mapped_column(ForeignKey("models.uid"))
    targeted_test_uids: Mapped[list[str]]
    other_test_uids: Mapped[list[str]]
    issue_uids: Mapped[list[str]]
    """Those of its finding that the patcher is shown."""
    conversation_uids: Mapped[list[str]]
    """The production conversations whose text the patcher may be shown."""
    verdict: Mapped[ProofVerdict | None]
    fresh_check_uid: Mapped[str | None]
    fresh_check_refusal: Mapped[str | None]


class Patch(WorkspaceRow):
    __tablename__ = "patches"
    __table_args__ = (UniqueConstraint("proof_uid", "number"),)

    proof_uid: Mapped[str] = mapped_column(ForeignKey("fix_proofs.uid", ondelete="CASCADE"))
    number: Mapped[int]
    reason: Mapped[str | None]
    """The patcher's. It goes with the text of the conversations that it was drawn from."""
    advice: Mapped[str | None]
    """For an endpoint agent, whose prompt Duet cannot see, in place of a side."""
