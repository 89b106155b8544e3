"""The whole schema. `python -m duet_machines.schema.root` prints it."""

from decimal import Decimal
from typing import Any

import strawberry
from graphql import GraphQLError
from strawberry.extensions import MaxTokensLimiter
from strawberry.schema.config import StrawberryConfig
from strawberry.tools import merge_types
from strawberry.types import ExecutionContext, ExecutionResult
from strawberry.types.graphql import OperationType

from . import (
    adoption,
    agent_files,
    agents,
    alerts,
    billing,
    builds,
    candidate_checks,
    catalog,
    checks,
    comparisons,
    connections,
    conversations,
    datasets,
    findings,
    fixes,
    gates,
    graders,
    gradings,
    judging,
    model_lists,
    moves,
    plans,
    releases,
    replays,
    requests,
    rollouts,
    savings,
    sessions,
    shortlists,
    spend,
    stress,
    switches,
    trainers,
    trainings,
    usage,
    verifications,
    workspaces,
)
from .context import ContextPerOperation
from .limits import MAX_TOKENS, LimitCost
from .refusals import PresentErrors
from .scalars import Count, CountScalar, DecimalScalar

FEATURES = (
    workspaces,
    sessions,
    catalog,
    model_lists,
    plans,
    usage,
    agents,
    agent_files,
    conversations,
    connections,
    adoption,
    spend,
    replays,
    checks,
    shortlists,
    comparisons,
    judging,
    graders,
    gradings,
    findings,
    fixes,
    builds,
    stress,
    candidate_checks,
    releases,
    alerts,
    rollouts,
    gates,
    moves,
    requests,
    savings,
    switches,
    billing,
    datasets,
    trainers,
    trainings,
    verifications,
)


class Schema(strawberry.Schema):
    async def execute(self, *args: Any, **kwargs: Any) -> ExecutionResult:
        """Subscriptions go through `subscribe`. Here one would be run as a query, and fail as a fault."""
        kwargs["allowed_operation_types"] = {*(kwargs.get("allowed_operation_types") or OperationType)} - {
            OperationType.SUBSCRIPTION
        }
        return await super().execute(*args, **kwargs)

    def process_errors(
        self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None
    ) -> None:
        """Strawberry would log every error with the request's text. `PresentErrors` logs the faults alone."""


def _root(name: str) -> type:
    return merge_types(name, tuple(getattr(feature, name) for feature in FEATURES if hasattr(feature, name)))


schema = Schema(
    query=_root("Query"),
    mutation=_root("Mutation"),
    subscription=_root("Subscription"),
    config=StrawberryConfig(scalar_map={Decimal: DecimalScalar, Count: CountScalar}),
    extensions=[PresentErrors, ContextPerOperation, LimitCost, lambda: MaxTokensLimiter(MAX_TOKENS)],
)

if __name__ == "__main__":
    print(schema.as_str())
