"""Agents, and editing one without an agent file."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.agents import agents, declared, tables
from ..core.agents.tables import AgentKind, Polarity
from ..core.checks import tables as check_tables
from ..core.conversations import outcomes
from ..core.conversations import tables as conversation_tables
from ..core.conversations.connections import connections_by_agent
from ..core.findings import read_only
from ..core.findings import tables as finding_tables
from ..core.fixes import tables as fix_tables
from ..core.graders import tables as grader_tables
from ..core.graders.graders import standards_by_agent
from ..core.kit.paging import Window
from ..core.replays import runs, tests
from ..core.training.datasets import datasets_by_agent
from ..core.training.trainings import trainings_by_agent
from ..core.workflows import deletion, editing
from ..core.workflows import tables as workflow_tables
from ..core.workspaces.callers import owned_by_uid
from .builds import TestBuild
from .candidate_checks import CandidateCheck
from .checks import Check
from .comparisons import Comparison
from .configurations import Configuration, ConfigurationResult, load_configuration
from .connections import SourceConnection
from .context import Info, Unscoped
from .conversations import Deleted, DeletedResult
from .coverage import Coverage, coverage_of_agent
from .datasets import Dataset
from .fixes import FixProof
from .graders import Category, Grader, Signal
from .gradings import Grading
from .limits import PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test
from .rollouts import Rollout, load_rollout
from .stress import StressTest
from .trainings import Training

strawberry.enum(AgentKind)
strawberry.enum(Polarity)


@strawberry.type(description="A business outcome that the agent declares.")
class Outcome:
    name: str
    polarity: Polarity
    primary: bool
    value: Decimal | None

    @classmethod
    def of(cls, row: tables.Outcome) -> Self:
        return cls(name=row.name, polarity=row.polarity, primary=row.is_primary, value=row.value)


@strawberry.type(description="How an outcome is read from a conversation's `metadata`.")
class OutcomeMapping:
    outcome: str
    field: str
    equals: list[str]
    at_least: Decimal | None
    at_most: Decimal | None
    as_amount: bool

    @classmethod
    def of(cls, row: conversation_tables.OutcomeMapping) -> Self:
        return cls(
            outcome=row.outcome,
            field=row.field,
            equals=row.equals,
            at_least=row.at_least,
            at_most=row.at_most,
            as_amount=row.as_amount,
        )


@strawberry.input(description="With no condition, the field has to be a yes or a no itself.")
class OutcomeRuleInput:
    field: str = strawberry.field(description="A key of `Conversation.metadata`, such as `scores.resolved`.")
    equals: list[str] | None = None
    at_least: Decimal | None = None
    at_most: Decimal | None = None
    as_amount: bool = False

    def value(self) -> outcomes.Rule:
        return outcomes.Rule(self.field, self.equals or (), self.at_least, self.at_most, self.as_amount)


@strawberry.type
class Agent:
    uid: ID
    name: str
    kind: AgentKind
    created_at: datetime
    step: str | None = strawberry.field(
        description="The step of its traffic that it follows. Null is the costliest."
    )
    idle_minutes: int = strawberry.field(
        description="After this long without a turn, a conversation has ended."
    )
    read_only_tools: list[str] = strawberry.field(
        description="Coverage tests take every other tool to change something."
    )
    read_only_declared: bool = strawberry.field(description="False while that list is the judge's.")
    live_configuration_uid: strawberry.Private[str | None]

    @classmethod
    def of(cls, row: tables.Agent) -> Self:
        return cls(
            uid=ID(row.uid),
            name=row.name,
            kind=row.kind,
            created_at=row.created_at,
            step=row.step,
            idle_minutes=row.idle_minutes,
            read_only_tools=sorted(row.read_only_tools),
            read_only_declared=row.declared_read_only is not None,
            live_configuration_uid=row.live_configuration_uid,
        )

    @strawberry.field(description="Null for an external agent that has adopted none.")
    async def live_configuration(self, info: Info) -> Configuration | None:
        uid = self.live_configuration_uid
        return await load_configuration(info, uid) if uid else None

    @strawberry.field
    async def connections(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[SourceConnection]:
        return connection(
            await info.context.load(connections_by_agent, self.uid, Window(first, after)), SourceConnection.of
        )

    @strawberry.field(description="Null until its gateway has a key or an upstream.")
    async def rollout(self, info: Info) -> Rollout | None:
        return await load_rollout(info, self.uid)

    @strawberry.field
    async def outcome_mappings(self, info: Info) -> list[OutcomeMapping]:
        return [
            OutcomeMapping.of(row)
            for row in await info.context.load(Unscoped(outcomes.mappings_by_agent), self.uid)
        ]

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

    @strawberry.field(description="The published ones.")
    async def graders(self, info: Info) -> list[Grader]:
        standards = await info.context.load(standards_by_agent, self.uid)
        return [Grader.of(each.published, each.category) for each in standards.values() if each.published]

    @strawberry.field
    async def categories(self, info: Info) -> list[Category]:
        return [
            Category.of(each) for each in (await info.context.load(standards_by_agent, self.uid)).values()
        ]

    @strawberry.field
    async def signals(self, info: Info) -> list[Signal]:
        rows = await info.context.load(declared.current_by_agent, self.uid, grader_tables.Signal)
        return [Signal.of(row) for row in rows]

    @strawberry.field(description="What its tests cover of its traffic.", metadata=PREVIEW)
    async def coverage(self, info: Info) -> Coverage:
        return await coverage_of_agent(info, self.uid)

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

    @strawberry.field(description="Newest first.")
    async def test_builds(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[TestBuild]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, finding_tables.TestBuild, Window(first, after)
        )
        return connection(page, TestBuild.of)

    @strawberry.field(description="Newest first.")
    async def stress_tests(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[StressTest]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, finding_tables.StressTest, Window(first, after)
        )
        return connection(page, StressTest.of)

    @strawberry.field(description="Newest first.")
    async def fix_proofs(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[FixProof]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, fix_tables.FixProof, Window(first, after)
        )
        return connection(page, FixProof.of)

    @strawberry.field(description="Newest first.")
    async def gradings(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Grading]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, grader_tables.Grading, Window(first, after)
        )
        return connection(page, Grading.of)

    @strawberry.field(description="Newest first.")
    async def candidate_checks(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[CandidateCheck]:
        page = await info.context.load(
            runs.runs_by_agent, self.uid, workflow_tables.CandidateCheck, Window(first, after)
        )
        return connection(page, CandidateCheck.of)

    @strawberry.field(description="Newest first.")
    async def datasets(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Dataset]:
        return connection(
            await info.context.load(datasets_by_agent, self.uid, Window(first, after)), Dataset.of
        )

    @strawberry.field(description="Newest first.")
    async def trainings(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Training]:
        return connection(
            await info.context.load(trainings_by_agent, self.uid, Window(first, after)), Training.of
        )


async def load_agent(info: Info, uid: str) -> Agent:
    return Agent.of(await info.context.load(owned_by_uid, uid, tables.Agent))


AgentResult = Annotated[Agent | Refusal, strawberry.union("AgentResult")]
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
    @strawberry.mutation(
        description="`configuration` has the agent file's fields from `model` to `endpoint`. Null for external."
    )
    @refusable
    async def create_agent(
        self, info: Info, name: str, configuration: JSON | None = None, endpoint_key: str | None = None
    ) -> AgentResult:
        context = info.context
        return Agent.of(
            await context.call(
                editing.create_agent, context.runtime, name, configuration, endpoint_key, context.now
            )
        )

    @strawberry.mutation(
        description="What is left out stays as it is. An empty `step` goes back to the costliest."
    )
    @refusable
    async def update_agent(
        self, info: Info, agent: str, step: str | None = None, idle_minutes: int | None = None
    ) -> AgentResult:
        return Agent.of(
            await info.context.call(agents.update_agent, agent, step, idle_minutes, info.context.now)
        )

    @strawberry.mutation(
        description="For owners and admins. All that it has goes, and nothing used is refunded."
    )
    @refusable
    async def delete_agent(self, info: Info, agent: str) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(deletion.delete_agent, agent, info.context.now)))

    @strawberry.mutation(
        description="Stored conversations follow in the background. A null rule removes the mapping."
    )
    @refusable
    async def map_outcome(
        self, info: Info, agent: str, outcome: str, rule: OutcomeRuleInput | None = None
    ) -> AgentResult:
        return Agent.of(
            await info.context.call(
                outcomes.map_outcome, agent, outcome, rule.value() if rule else None, info.context.now
            )
        )

    @strawberry.mutation(
        description="Adds an outcome, or replaces the one of its name. The shape is the agent file's."
    )
    @refusable
    async def declare_outcome(self, info: Info, agent: str, outcome: JSON) -> AgentResult:
        return Agent.of(await info.context.call(editing.declare_outcome, agent, outcome, info.context.now))

    @strawberry.mutation(
        description="The whole list of tools that change nothing. Null leaves it to the judge."
    )
    @refusable
    async def set_read_only_tools(
        self, info: Info, agent: str, tools: list[str] | None = None
    ) -> AgentResult:
        return Agent.of(await info.context.call(read_only.set_read_only, agent, tools, info.context.now))

    @strawberry.mutation(
        description="Asks the judge about tools that nobody has marked, as a coverage build would. It is free."
    )
    @refusable
    async def mark_read_only_tools(self, info: Info, agent: str) -> AgentResult:
        context = info.context
        await read_only.have_judge_mark(context.runtime, context.caller, agent, context.now)
        return Agent.of(await context.call(agents.get_agent, agent))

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
