"""Connections, in the shape that Relay made usual."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import strawberry

from ..core.kit.paging import DEFAULT_PAGE_SIZE, Page

FIRST = DEFAULT_PAGE_SIZE

R = TypeVar("R")
T = TypeVar("T")


@strawberry.type
class PageInfo:
    has_next_page: bool
    end_cursor: str | None


@strawberry.type
class Edge(Generic[T]):
    cursor: str
    node: T


@strawberry.type
class Connection(Generic[T]):
    nodes: list[T]
    edges: list[Edge[T]]
    page_info: PageInfo
    count: strawberry.Private[int | Callable[[], Awaitable[int]]]

    @strawberry.field
    async def total_count(self) -> int:
        return self.count if isinstance(self.count, int) else await self.count()


def connection(
    page: Page[R], shape: Callable[[R], T], count: Callable[[], Awaitable[int]] | None = None
) -> Connection[T]:
    """`count` stands in for the page's total where that is worth counting only when it is asked for."""
    edges = [Edge(cursor=cursor, node=shape(row)) for cursor, row in page.entries]
    return Connection(
        nodes=[edge.node for edge in edges],
        edges=edges,
        page_info=PageInfo(has_next_page=page.has_next, end_cursor=edges[-1].cursor if edges else None),
        count=count or page.total,
    )
