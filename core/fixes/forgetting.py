"""Taking the patcher's words about a conversation away with that conversation's text."""

from datetime import datetime

from sqlalchemy import ColumnElement, any_, exists, literal, select, update

from ..conversations.tables import Conversation
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..replays.runs import end_run
from ..replays.tables import RunStatus
from .tables import FixProof, Patch


async def forget_patches_of(session: Session, conversation_uid: str, now: datetime) -> None:
    """A proof that is under way may be about to store more of them."""
    drew_on_it = literal(conversation_uid) == any_(FixProof.conversation_uids)
    going = select(FixProof).where(drew_on_it, FixProof.ended_at.is_(None)).with_for_update()
    for proof in (await session.scalars(going)).all():
        await end_run(
            session, proof, RunStatus.FAILED, now, "A conversation that it drew on has been deleted."
        )
    await _blank(session, drew_on_it)


async def drop_old_patch_reasons(runtime: Runtime) -> None:
    async with runtime.database.transaction() as session:
        await _blank(
            session,
            exists().where(Conversation.uid == any_(FixProof.conversation_uids), Conversation.text_dropped),
        )


async def _blank(session: Session, of_proofs: ColumnElement[bool]) -> None:
    theirs = Patch.proof_uid.in_(select(FixProof.uid).where(of_proofs))
    await (await session.connection()).execute(
        update(Patch).where(theirs, Patch.reason.is_not(None)).values(reason=None)
    )
