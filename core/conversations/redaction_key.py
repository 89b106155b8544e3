"""The key behind placeholders. It is the first secret key that the server had, kept sealed by the present one.

It must outlive a rotation: under another, a conversation that goes on would get new placeholders for the same
values, and one whose id is itself redacted would split in two.
"""

from sqlalchemy import select

from ..kit.database import Session
from ..kit.sealing import Sealer, derive
from .placeholders import Placeholders
from .tables import RedactionKey


async def placeholders_of(session: Session, sealer: Sealer, agent_uid: str) -> Placeholders:
    sealed = await session.scalar(select(RedactionKey.sealed_key))
    key = sealer.unseal(sealed) if sealed else sealer.secret_keys[0]
    return Placeholders(derive(key, f"placeholders {agent_uid}"))
