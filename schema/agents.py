"""Agents, the agent file, and editing an agent without one."""

from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.agents import agents, declared, tables
from ..core.agents.tables import AgentKind, Polarity
from ..core.checks import tables as check_tables
from ..core.graders import tables as grader_tables
from ..core.kit.paging import Window
from ..core.replays import runs, tests
from ..core.workflows import apply, editing
from .checks import Check
from .comparisons import Comparison
from .configurations import Configuration, ConfigurationResult, load_configuration
from .context import Info
from .paging import FIRST, Connection, connection
from .refusals import Problem, Refusal, refusable
from .replays import Test

strawberry.enum(AgentKind)
strawberry.enum(Polarity)


@strawberry.type
class Grader:
    uid: ID
    category: str
    critical: bool
    expectations: JSON = strawberry.field(description="In the shape of an agent file's `expect`.")
    published_at: datetime | None

    @classmethod
    def of(cls, row: grader_tables.Grader) -> Self:
        return cls(
            uid=ID(row.uid),
            category=row.name,
            critical=row.critical,
            expectations=JSON(row.expectations),
            published_at=row.published_at,
        )


@strawberry.type(description="A business outcome that the agent declares.")
class Outcome:
    name: str
    polarity: Polarity
    primary: bool
    value: Decimal | None

    @classmethod
    def of(cls, row: tables.Outcome) -> Self:
        return cls(name=row.name, polarity=row.polarity, primary=row.is_primary, value=row.value)


@strawberry.type
class Agent:
    uid: ID
    name: str
    kind: AgentKind
    created_at: datetime
    live_configuration_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Agent) -> Self:
        return cls(
            uid=ID(row.uid),
            name=row.name,
            kind=row.kind,
            created_at=row.created_at,
            live_configuration_uid=row.live_configuration_uid,
        )

    @strawberry.field(description="Nullable so that an agent may be known by its traffic alone.")
    async def live_configuration(self, info: Info) -> Configuration | None:
        return await load_configuration(info, self.live_configuration_uid)

    @strawberry.field(description="Newest first.")
    async def configurations(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Configuration]:
        page = await info.context.load(agents.configurations_by_agent, self.uid, Window(first, after))
        return connection(page, Configuration.of)

    @strawberry.field
    async def tests(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Test]:
        return connection(
            await info.context.load(tests.tests_by_agent, self.uid, Window(first, after)), Test.of
        )

    @strawberry.field
    async def graders(self, info: Info) -> list[Grader]:
        rows = await info.context.load(declared.current_by_agent, self.uid, grader_tables.Grader)
        return [Grader.of(row) for row in rows]

    @strawberry.field
    async def outcomes(self, info: Info) -> list[Outcome]:
        return [
            Outcome.of(row)
            for row in await info.context.load(declared.current_by_agent, self.uid, tables.Outcome)
        ]

    @strawberry.field(description="Newest first.")
    async def checks(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Check]:
        page = await info.context.load(runs.runs_by_agent, self.uid, check_tables.Check, Window(first, after))
        return connection(page, Check.of)

    @strawberry.field(description="Newest first.")
    async def comparisons(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Comparison]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, check_tables.Comparison, Window(first, after)
        )
        return connection(page, Comparison.of)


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
    configuration: Configuration
    live_changed: bool
    tests: Edits
    graders: Edits
    outcomes: Edits
    warnings: list[Problem]

    @classmethod
    def of(cls, applied: apply.Applied) -> Self:
        return cls(
            agent=Agent.of(applied.agent),
            created=applied.created,
            configuration=Configuration.of(applied.configuration),
            live_changed=applied.live_changed,
            tests=Edits(**asdict(applied.tests)),
            graders=Edits(**asdict(applied.graders)),
            outcomes=Edits(**asdict(applied.outcomes)),
            warnings=[Problem.of(warning) for warning in applied.warnings],
        )


AgentResult = Annotated[Agent | Refusal, strawberry.union("AgentResult")]
AppliedFileResult = Annotated[AppliedFile | Refusal, strawberry.union("AppliedFileResult")]
TestResult = Annotated[Test | Refusal, strawberry.union("TestResult")]


@strawberry.type
class Query:
    @strawberry.field(description="By uid or by name.")
    async def agent(self, info: Info, agent: str) -> Agent:
        return Agent.of(await info.context.call(agents.get_agent, agent))

    @strawberry.field
    async def agents(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Agent]:
        return connection(await info.context.call(agents.agents, Window(first, after)), Agent.of)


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

    @strawberry.mutation(
        description="`configuration` has the agent file's fields from `model` to `endpoint`."
    )
    @refusable
    async def create_agent(
        self, info: Info, name: str, configuration: JSON, endpoint_key: str | None = None
    ) -> AgentResult:
        context = info.context
        return Agent.of(
            await context.call(
                editing.create_agent, context.runtime, name, configuration, endpoint_key, context.now
            )
        )

    @strawberry.mutation(description="Adds a configuration beside the live one, or finds its twin.")
    @refusable
    async def add_configuration(
        self, info: Info, agent: str, configuration: JSON, endpoint_key: str | None = None
    ) -> ConfigurationResult:
        context = info.context
        added = await context.call(
            editing.add_configuration, context.runtime, agent, configuration, endpoint_key, context.now
        )
        return Configuration.of(added)

    @strawberry.mutation
    @refusable
    async def make_configuration_live(self, info: Info, uid: ID) -> AgentResult:
        return Agent.of(await info.context.call(editing.make_configuration_live, uid, info.context.now))

    @strawberry.mutation(
        description="Adds a test, or replaces the one of its name. The shape is the agent file's."
    )
    @refusable
    async def save_test(self, info: Info, agent: str, test: JSON) -> TestResult:
        return Test.of(await info.context.call(editing.save_test, agent, test, info.context.now))

    @strawberry.mutation(description="Past runs keep the test as it was.")
    @refusable
    async def remove_test(self, info: Info, uid: ID) -> TestResult:
        return Test.of(await info.context.call(tests.remove_test, uid, info.context.now))
