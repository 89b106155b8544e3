"""Adopting config snapshots as a configuration."""

from typing import Annotated, Self

import strawberry
from strawberry.scalars import JSON

from ..core.conversations import adoption
from .configurations import Configuration
from .connections import NamedValue
from .context import Info
from .limits import PREVIEW
from .refusals import Refusal, refusable


@strawberry.type
class Placeholder:
    name: str
    value: str = strawberry.field(description="Its default, which is what the latest conversation had.")
    context: str = strawberry.field(description="The prompt around it.")
    is_redacted: bool = strawberry.field(
        description="The value is a look-alike. Give the real text in `values`."
    )


@strawberry.type
class Adoption:
    step: str
    conversations: int = strawberry.field(description="How many of the latest it was drawn from.")
    model: str | None
    model_in_catalog: bool
    prompt: str | None
    placeholders: list[Placeholder]
    tools: JSON
    parameters: JSON
    configuration: Configuration | None = strawberry.field(description="Null in a preview.")

    @classmethod
    def of(cls, proposed: adoption.Adoption, configuration: Configuration | None = None) -> Self:
        definition = proposed.definition
        return cls(
            step=proposed.step,
            conversations=proposed.conversations,
            model=definition.model,
            model_in_catalog=proposed.model_in_catalog,
            prompt=definition.prompt,
            placeholders=[Placeholder(**vars(each)) for each in proposed.placeholders],
            tools=JSON([tool.stored() for tool in definition.tools]),
            parameters=JSON(definition.parameters),
            configuration=configuration,
        )


@strawberry.input
class AdoptionInput:
    step: str | None = strawberry.field(
        default=None, description="By default the agent's own, or the costliest."
    )
    model: str | None = None
    tools: JSON | None = strawberry.field(default=None, description="Definitions that the traffic lacks.")
    values: list[NamedValue] | None = strawberry.field(
        default=None, description="For the prompt's placeholders."
    )

    def value(self) -> adoption.AdoptionRequest:
        return adoption.AdoptionRequest(
            self.step, self.model, self.tools, {each.name: each.value for each in self.values or ()}
        )


AdoptionResult = Annotated[Adoption | Refusal, strawberry.union("AdoptionResult")]


@strawberry.type
class Query:
    @strawberry.field(metadata=PREVIEW)
    @refusable
    async def adoption_preview(
        self, info: Info, agent: str, choices: AdoptionInput | None = None
    ) -> AdoptionResult:
        request = (choices or AdoptionInput()).value()
        return Adoption.of(
            await info.context.call(adoption.propose_adoption, agent, request, info.context.now)
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="It becomes an external agent's live configuration, or a hosted agent's variant."
    )
    @refusable
    async def adopt_snapshots(
        self, info: Info, agent: str, choices: AdoptionInput | None = None
    ) -> AdoptionResult:
        request = (choices or AdoptionInput()).value()
        adopted, configuration = await info.context.call(adoption.adopt, agent, request, info.context.now)
        return Adoption.of(adopted, Configuration.of(configuration))
