"""Which catalog models simulate, verify and judge. The judge stands in for a role that has none of its own."""

from datetime import datetime

from sqlalchemy import delete, select

from ..chat.pricing import Price
from ..kit.database import Session, lock
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.settings import Settings
from ..workspaces import audit
from ..workspaces.callers import Caller
from .models import endpoint_of, find_model, get_model
from .tables import Model, ModelRole, RoleAssignment


async def role_names(session: Session, settings: Settings) -> dict[ModelRole, str | None]:
    chosen = {
        ModelRole.JUDGE: settings.judge_model,
        ModelRole.SIMULATOR: settings.simulator_model,
        ModelRole.VERIFIER: settings.verifier_model,
    }
    chosen |= {row.role: row.model_name for row in await session.scalars(select(RoleAssignment))}
    return {role: name or chosen[ModelRole.JUDGE] for role, name in chosen.items()}


async def model_for(session: Session, settings: Settings, role: ModelRole, needed_by: str) -> Model:
    name = (await role_names(session, settings))[role]
    if name and (model := await find_model(session, name)):
        return model
    lack = f"{name}, chosen for that, is not in the catalog" if name else "none is chosen"
    raise Refusal(
        RefusalCode.JUDGE_MODEL_NOT_SET,
        f"{needed_by} needs a {role} model, and {lack}.",
        "The operator chooses a catalog model with `duetmachines models roles --judge NAME`, "
        "or by setting DUET_JUDGE_MODEL where the server runs.",
    )


async def usable_judge(
    session: Session, runtime: Runtime, needed_by: str, now: datetime
) -> tuple[Model, Price | None]:
    """With its list price. It also refuses if the judge's provider is off, so call it before reserving."""
    judge = await model_for(session, runtime.settings, ModelRole.JUDGE, needed_by)
    return judge, (await endpoint_of(session, judge.uid, runtime.sealer, now)).price


async def assign_role(
    session: Session, caller: Caller, role: ModelRole, name: str | None, now: datetime
) -> None:
    """Without a name, the role goes back to what the environment says."""
    caller.require_operator("choose the models that simulate, verify and judge")
    await lock(session, "catalog")
    await session.execute(delete(RoleAssignment).where(RoleAssignment.role == role))
    if name is not None:
        session.add(RoleAssignment(role=role, model_name=(await get_model(session, name)).name))
    audit.record(session, caller, "model_role.set", role, {"role": role, "model": name}, now)
