"""What a server needs before anyone can ask it for anything: an operator with a workspace and a key."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from ..catalog.providers import add_known_providers
from ..conversations.upkeep import schedule_sweep
from ..kit.database import Session, lock
from ..kit.refusals import Refusal
from ..kit.sealing import Sealer
from ..plans.plans import UNLIMITED, set_plan
from ..workspaces.credentials import Issued, authenticate, create_api_key
from ..workspaces.tables import CredentialKind, Role
from ..workspaces.workspaces import find_operator, found_workspace
from .secret_key import require_right_key

WORKSPACE_NAME = "Main"
OPERATOR_EMAIL = "operator@localhost"


@dataclass(frozen=True)
class OperatorAccess:
    api_key: str = field(repr=False)
    sign_in_link: Issued | None = None
    """Made on the first start only."""


async def prepare_server(session: Session, sealer: Sealer, now: datetime) -> None:
    """Safe on every start, of any number of copies."""
    await lock(session, "first start")
    await require_right_key(session, sealer)
    await add_known_providers(session, now)
    await schedule_sweep(session, now)


async def prepare_operator(session: Session, held_key: str | None, now: datetime) -> OperatorAccess:
    """Safe on every start. Whoever can start the server is its operator, so a lost or revoked key is replaced."""
    await lock(session, "first start")
    operator = await find_operator(session)
    if operator is None:
        new = await found_workspace(session, WORKSPACE_NAME, OPERATOR_EMAIL, now, for_operator=True)
        await set_plan(session, new.owner, None, UNLIMITED, now)
        return OperatorAccess(new.api_key.secret, new.sign_in_link)
    if held_key:
        with suppress(Refusal):
            await authenticate(session, CredentialKind.API_KEY, held_key, now)
            return OperatorAccess(held_key)
    issued = await create_api_key(session, operator, "Operator's key", Role.OWNER, True, now)
    return OperatorAccess(issued.secret)
