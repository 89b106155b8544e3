"""Which trainers may be used, and on which base models. Only the operator decides, since it is they who pay."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select

from ..kit.database import Session, lock
from ..kit.refusals import Refusal, RefusalCode, invalid, suggestion
from ..kit.settings import Settings
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller
from .protocols import Trainer
from .tables import EnabledTrainer

MAX_BASE_MODELS = 50
NO_FOLDER = "Trainings have nowhere to keep their files. Set DUET_TRAINING_DIR."


@dataclass(frozen=True)
class Offer:
    name: str
    description: str
    base_models: list[str]
    """None while it is off."""
    problem: str | None


async def offers(session: Session, settings: Settings, trainers: Sequence[Trainer]) -> list[Offer]:
    enabled = {row.name: row.base_models for row in await session.scalars(select(EnabledTrainer))}
    return [
        Offer(
            each.name,
            each.description,
            enabled.get(each.name, []),
            each.problem() or (None if settings.training_dir else NO_FOLDER),
        )
        for each in trainers
    ]


def _named(offered: Sequence[Offer], name: str) -> Offer:
    if offer := next((each for each in offered if each.name == name), None):
        return offer
    message = f"There is no trainer {name[:200]!r}.{suggestion(name, (each.name for each in offered))}"
    raise Refusal(RefusalCode.NOT_FOUND, message, "See `duetmachines trainers list`.")


async def set_trainer(
    session: Session,
    caller: Caller,
    settings: Settings,
    trainers: Sequence[Trainer],
    name: str,
    base_models: Sequence[str],
    now: datetime,
) -> Offer:
    """With no base models it is off. Trainings that have begun go on."""
    caller.require_operator("enable or disable a trainer")
    if len(base_models) > MAX_BASE_MODELS:
        raise invalid(f"A trainer has at most {MAX_BASE_MODELS} base models.", "Name fewer.")
    wanted = list(dict.fromkeys(checked_name(each, "a base model") for each in base_models))
    await lock(session, "trainers")
    offer = _named(await offers(session, settings, trainers), name)
    if wanted and offer.problem:
        raise Refusal(RefusalCode.TRAINER_OFF, f"The trainer {name} cannot be enabled.", offer.problem)
    await session.execute(delete(EnabledTrainer).filter_by(name=name))
    if wanted:
        session.add(EnabledTrainer(name=name, base_models=wanted))
    audit.record(session, caller, "trainer.set", name, {"base_models": wanted}, now)
    return Offer(name, offer.description, wanted, offer.problem)


def choose(offered: Sequence[Offer], trainer: str | None, base_model: str | None) -> tuple[str, str]:
    """Either may be left out where there is only one to choose from."""
    considered = offered if trainer is None else [_named(offered, trainer)]
    pairs = [(offer, base) for offer in considered for base in offer.base_models]
    if not pairs:
        raise Refusal(
            RefusalCode.TRAINER_OFF,
            "No trainer is enabled." if trainer is None else f"The trainer {trainer} is not enabled.",
            "The operator can do that with `duetmachines trainers enable`.",
        )
    fitting = [(offer, base) for offer, base in pairs if base_model is None or base == base_model.strip()]
    if len(fitting) != 1:
        choices = ", ".join(f"{base} with {offer.name}" for offer, base in fitting or pairs)
        cause = "There is more than one way to train." if fitting else "That base model is not enabled."
        raise invalid(cause, f"Name one of these: {choices}.")
    ((offer, base),) = fitting
    if offer.problem:
        raise Refusal(RefusalCode.TRAINER_OFF, f"The trainer {offer.name} cannot be used.", offer.problem)
    return offer.name, base
