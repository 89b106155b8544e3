"""Trainers, which the operator enables."""

from typing import Annotated, Self

import strawberry

from ..core.training import trainers
from .context import Info
from .refusals import Refusal, refusable


@strawberry.type(description="A way of training, from a plugin.")
class Trainer:
    name: str
    description: str
    enabled: bool
    base_models: list[str] = strawberry.field(description="Those that the operator allows.")
    problem: str | None = strawberry.field(description="Why it cannot work on this server.")

    @classmethod
    def of(cls, offer: trainers.Offer) -> Self:
        return cls(**vars(offer), enabled=bool(offer.base_models))


TrainerResult = Annotated[Trainer | Refusal, strawberry.union("TrainerResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def trainers(self, info: Info) -> list[Trainer]:
        context = info.context
        async with context.transaction() as session:
            return list(
                map(Trainer.of, await trainers.offers(session, context.runtime.settings, context.trainers))
            )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For the operator. It enables the trainer for every workspace, on these base models alone. "
        "With none, it is off."
    )
    @refusable
    async def set_trainer(self, info: Info, name: str, base_models: list[str]) -> TrainerResult:
        context = info.context
        return Trainer.of(
            await context.call(
                trainers.set_trainer,
                context.runtime.settings,
                context.trainers,
                name,
                base_models,
                context.now,
            )
        )
