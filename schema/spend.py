"""What production spent, and the savings opportunity."""

from datetime import datetime
from decimal import Decimal
from typing import Self

import strawberry

from ..core.agents.agents import get_agent
from ..core.chat.pricing import EXACT
from ..core.checks import opportunity
from ..core.checks.opportunity import NextAction
from ..core.conversations import spend
from .catalog import Model
from .checks import Check
from .context import Info
from .limits import PREVIEW
from .scalars import Count

strawberry.enum(NextAction)


@strawberry.type(description="Some of an agent's model calls. Input includes cached tokens.")
class SpendLine:
    model: str | None = strawberry.field(
        description="As the traffic names it. Null if it does not, or for several."
    )
    cost: Decimal | None = strawberry.field(
        description="Of the calls that have usage and a list price. Null if none do."
    )
    calls: Count
    calls_without_usage: Count
    unpriced_calls: Count = strawberry.field(
        description="They have usage, and their model has no list price."
    )
    calls_not_reporting_caching: Count = strawberry.field(
        description="Their input is priced at the full rate."
    )
    cache_tokens_at_input_rate: Count = strawberry.field(
        description="Cached, at a price that has no rate for that."
    )
    input_tokens: Count
    cached_tokens: Count
    output_tokens: Count

    @classmethod
    def of(cls, model: str | None, figures: spend.Figures) -> Self:
        return cls(
            model=model,
            cost=figures.cost,
            calls=Count(figures.sum(lambda line: line.calls)),
            calls_without_usage=Count(figures.sum(lambda line: line.calls_without_usage)),
            unpriced_calls=Count(figures.unpriced_calls),
            calls_not_reporting_caching=Count(figures.sum(lambda line: line.calls_without_caching)),
            cache_tokens_at_input_rate=Count(figures.cache_tokens_at_input_rate),
            input_tokens=Count(figures.sum(lambda line: line.usage.input)),
            cached_tokens=Count(figures.sum(lambda line: line.usage.cached)),
            output_tokens=Count(figures.sum(lambda line: line.usage.output)),
        )


def _by_model(figures: spend.Figures) -> list[SpendLine]:
    return [SpendLine.of(*each) for each in figures.by(lambda line: line.model).items()]


@strawberry.type
class StepSpend:
    step: str
    cost: Decimal | None
    models: list[SpendLine]


@strawberry.type(description="A catalog model that is cheaper on the followed step's priced tokens.")
class Candidate:
    model: Model
    cost: Decimal = strawberry.field(description="Those tokens at its list price.")
    saving: Decimal
    is_projection: bool = strawberry.field(
        description="True until a check of it on the live configuration finishes."
    )
    check: Check | None

    @classmethod
    def of(cls, candidate: opportunity.Candidate, spent: Decimal | None) -> Self:
        assert spent is not None
        return cls(
            model=Model.of(candidate.model),
            cost=candidate.cost,
            saving=EXACT.subtract(spent, candidate.cost),
            is_projection=candidate.check is None,
            check=Check.of(candidate.check) if candidate.check else None,
        )


@strawberry.type(
    description="The cheapest model that passed a check, or else the cheapest projection to check."
)
class NextStep:
    action: NextAction
    candidate: Candidate


@strawberry.type
class Spend:
    since: datetime = strawberry.field(description="On the hour.")
    total: Decimal | None = strawberry.field(
        description="Tokens at list price. Null when no call could be priced."
    )
    all_calls: SpendLine
    models: list[SpendLine] = strawberry.field(description="Costliest first.")
    steps: list[StepSpend]
    conversations: Count
    conversations_with_known_cost: Count = strawberry.field(
        description="All their calls are priced, or they reported a cost."
    )
    conversations_reporting_cost: Count
    reported_cost: Decimal | None = strawberry.field(
        description="What those reported. It is not part of `total`."
    )
    followed_step: str = strawberry.field(description="The step that the agent names, or else the costliest.")
    followed_cost: Decimal | None = strawberry.field(description="What `candidates` are set against.")
    candidates: list[Candidate] = strawberry.field(description="Cheapest first.")
    next_step: NextStep | None
    why_no_next_step: str | None

    @classmethod
    def of(cls, found: opportunity.Opportunity) -> Self:
        spent, figures, step = found.spend, found.spend.figures, found.next_step
        followed = spent.followed.cost
        return cls(
            since=spent.since,
            total=figures.cost,
            all_calls=SpendLine.of(None, figures),
            models=_by_model(figures),
            steps=[
                StepSpend(step=name or "", cost=own.cost, models=_by_model(own))
                for name, own in figures.by(lambda line: line.step).items()
            ],
            conversations=Count(spent.conversations),
            conversations_with_known_cost=Count(spent.with_known_cost),
            conversations_reporting_cost=Count(spent.reporting),
            reported_cost=spent.reported_cost if spent.reporting else None,
            followed_step=spent.step,
            followed_cost=followed,
            candidates=[Candidate.of(candidate, followed) for candidate in found.candidates],
            next_step=NextStep(action=step[0], candidate=Candidate.of(step[1], followed)) if step else None,
            why_no_next_step=found.why_no_step,
        )


@strawberry.type
class Query:
    @strawberry.field(description="An agent's production spend over its last days.", metadata=PREVIEW)
    async def spend(self, info: Info, agent: str, days: int = spend.DEFAULT_DAYS) -> Spend:
        context = info.context
        async with context.transaction() as session:
            found = await get_agent(session, context.caller, agent)
            return Spend.of(await opportunity.opportunity_of(session, found, context.now, days))
