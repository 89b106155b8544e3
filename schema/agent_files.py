"""Applying and exporting agent files."""

from dataclasses import asdict
from typing import Annotated, Self

import strawberry

from ..core.workflows import apply, export
from .agents import Agent
from .configurations import Configuration
from .context import Info
from .limits import PREVIEW
from .refusals import Problem, Refusal, refusable


@strawberry.type(description="Names, by what happened to them.")
class Edits:
    added: list[str]
    changed: list[str]
    removed: list[str]
    unchanged: list[str]


@strawberry.type
class AppliedFile:
    agent: Agent
    created: bool
    configuration: Configuration | None
    live_changed: bool
    tests: Edits
    graders: Edits
    signals: Edits
    outcomes: Edits
    warnings: list[Problem]

    @classmethod
    def of(cls, applied: apply.Applied) -> Self:
        return cls(
            agent=Agent.of(applied.agent),
            created=applied.created,
            configuration=Configuration.of(applied.configuration) if applied.configuration else None,
            live_changed=applied.live_changed,
            tests=Edits(**asdict(applied.tests)),
            graders=Edits(**asdict(applied.graders)),
            signals=Edits(**asdict(applied.signals)),
            outcomes=Edits(**asdict(applied.outcomes)),
            warnings=[Problem.of(warning) for warning in applied.warnings],
        )


@strawberry.type
class AgentFile:
    text: str
    warnings: list[Problem] = strawberry.field(description="What would keep it from being applied as it is.")


AppliedFileResult = Annotated[AppliedFile | Refusal, strawberry.union("AppliedFileResult")]


@strawberry.type
class Query:
    @strawberry.field(
        description="The agent as YAML, with its tests. Applying it changes nothing, "
        "but for making `configuration` live if that is given.",
        metadata=PREVIEW,
    )
    async def agent_file(
        self, info: Info, agent: str, configuration: strawberry.ID | None = None
    ) -> AgentFile:
        exported = await info.context.call(export.export_agent, agent, configuration)
        return AgentFile(text=exported.text, warnings=[Problem.of(each) for each in exported.warnings])


@strawberry.type
class Mutation:
    @strawberry.mutation(description="`asVariant` adds the file's configuration and changes nothing else.")
    @refusable
    async def apply_agent_file(
        self, info: Info, text: str, as_variant: bool = False, endpoint_key: str | None = None
    ) -> AppliedFileResult:
        context = info.context
        applied = await apply.apply_agent_file(
            context.runtime,
            context.caller,
            text,
            context.now,
            as_variant=as_variant,
            endpoint_key=endpoint_key,
        )
        return AppliedFile.of(applied)
