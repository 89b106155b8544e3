"""Refusals are typed data in a mutation's result, and coded errors elsewhere. Anything else is masked."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, ParamSpec, Self, TypeVar

import strawberry
import structlog
from graphql import GraphQLError
from strawberry.extensions import SchemaExtension

from ..core.kit import refusals
from ..core.kit.logs import request_id
from ..core.kit.refusals import RefusalCode

P = ParamSpec("P")
T = TypeVar("T")

log = structlog.get_logger()

strawberry.enum(RefusalCode, description="Stable across releases. New codes may be added.")


@strawberry.type(description="One mistake in an input.")
class Problem:
    field: str = strawberry.field(
        description="A path such as `tests[2].expect[0]`. Empty for a syntax error."
    )
    message: str
    line: int | None

    @classmethod
    def of(cls, problem: refusals.Problem) -> Self:
        return cls(field=problem.field, message=problem.message, line=problem.line)


@strawberry.type
class Shortfall:
    needed: int
    left: int


@strawberry.type(description="Why something was not done. Nothing was changed.")
class Refusal:
    code: RefusalCode
    message: str
    remedy: str
    problems: list[Problem]
    shortfall: Shortfall | None = strawberry.field(description="Set for `ALLOWANCE_EXCEEDED`.")

    @classmethod
    def of(cls, refusal: refusals.Refusal) -> Self:
        short = refusal.shortfall
        return cls(
            code=refusal.code,
            message=refusal.message,
            remedy=refusal.remedy,
            problems=[Problem.of(problem) for problem in refusal.problems],
            shortfall=Shortfall(needed=short.needed, left=short.left) if short else None,
        )


def refusal_of(requirement: Callable[[], None]) -> Refusal | None:
    """For a preview, which shows the refusal that starting would meet."""
    try:
        requirement()
    except refusals.Refusal as refusal:
        return Refusal.of(refusal)
    return None


def refusable(resolver: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T | Refusal]]:
    """For a resolver whose result is a union with `Refusal`."""

    @functools.wraps(resolver)
    async def resolve(*args: P.args, **kwargs: P.kwargs) -> T | Refusal:
        try:
            return await resolver(*args, **kwargs)
        except refusals.Refusal as refusal:
            return Refusal.of(refusal)

    return resolve


def as_error(refusal: refusals.Refusal) -> GraphQLError:
    return GraphQLError(refusal.message, extensions={"code": refusal.code.value, "remedy": refusal.remedy})


class PresentErrors(SchemaExtension):
    def on_operation(self) -> Iterator[None]:
        yield
        _present(self.execution_context.result)

    def on_stream_result(self, result: Any) -> Iterator[None]:
        _present(result)
        yield


def _present(result: Any) -> None:
    if result is not None and result.errors:
        result.errors = [_presentable(error) for error in result.errors]


def _presentable(error: GraphQLError) -> GraphQLError:
    cause = error.original_error
    while isinstance(cause, GraphQLError):
        cause = cause.original_error
    if cause is None:
        # Ours already, or GraphQL's own complaint about the request.
        return error
    if isinstance(cause, refusals.Refusal):
        shown = as_error(cause)
    elif isinstance(cause, RecursionError):
        shown = as_error(refusals.invalid("The request is nested too deeply.", "Flatten it."))
    else:
        log.error("unexpected error", path=error.path, exc_info=cause)
        remedy = f"Try again. If it persists, give the operator the reference {request_id()}."
        shown = GraphQLError(
            "Something went wrong on the server.", extensions={"code": "INTERNAL", "remedy": remedy}
        )
    return GraphQLError(shown.message, nodes=error.nodes, path=error.path, extensions=shown.extensions)
