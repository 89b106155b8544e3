"""Tables' common ground, and the transactions that operations run in."""

import json
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, ClassVar

import asyncpg
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Enum,
    Identity,
    Integer,
    MetaData,
    Numeric,
    Text,
    TypeDecorator,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from .text import storable

Session = AsyncSession
Json = dict[str, Any]

CONNECT_SECONDS = 10
STATEMENT_SECONDS = 60
POOL_SIZE = 10
# The pool, as many again under load, and one that listens for changes.
MOST_CONNECTIONS = 2 * POOL_SIZE + 1


class StorableText(TypeDecorator[str]):
    """Text cleaned on its way in, so that one odd character from a model cannot lose a batch."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else storable(value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "ck": "%(table_name)s_%(constraint_name)s_check",
        }
    )
    # `json`, not `jsonb`: a model reads a tool's schema in the order it was written, and jsonb reorders keys.
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: StorableText,
        datetime: DateTime(timezone=True),
        Decimal: Numeric,
        Json: JSON(none_as_null=True),
        list[Json]: JSON(none_as_null=True),
        list[int]: ARRAY(Integer),
        list[str]: ARRAY(Text),
        StrEnum: Enum(
            StrEnum, native_enum=False, length=32, values_callable=lambda members: [m.value for m in members]
        ),
    }


class Row(Base):
    """A row that callers can name by its uid and page through in the order of creation."""

    __abstract__ = True

    uid: Mapped[str] = mapped_column(primary_key=True, sort_order=-3)
    seq: Mapped[int] = mapped_column(BigInteger, Identity(), sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(sort_order=-1)


def new_uid(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def among(column: Any, values: Collection[str]) -> ColumnElement[bool]:
    """One parameter however many values, where IN would need one each."""
    condition: ColumnElement[bool] = column == any_(bindparam(None, list(values), type_=ARRAY(Text)))
    return condition


async def lock(session: Session, name: str) -> None:
    """Hold a named lock until the transaction ends, for rules that no single row can guard."""
    await session.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(storable(name), 0))))


async def copy_rows(session: Session, table: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert many rows at a fraction of the usual cost. They have the same keys, and values as asyncpg takes them."""
    if rows:
        values = [tuple(row.values()) for row in rows]
        connection = await _driver_of(session)
        await connection.copy_records_to_table(table.__tablename__, records=values, columns=list(rows[0]))


async def update_rows(
    session: Session,
    table: type[Base],
    rows: Sequence[Mapping[str, Any]],
    *,
    keys: int = 1,
    renumber: str | None = None,
) -> None:
    """Like `copy_rows`, for rows that are there already. Each has its `keys` first.

    `renumber` names an identity column that is to take its next value.
    """
    if rows:
        given = [f'"{name}" = ${number}' for number, name in enumerate(rows[0], 1)]
        changes = ", ".join([*given[keys:], *([f'"{renumber}" = DEFAULT'] if renumber else [])])
        statement = f"UPDATE {table.__tablename__} SET {changes} WHERE {' AND '.join(given[:keys])}"
        await (await _driver_of(session)).executemany(statement, [tuple(row.values()) for row in rows])


async def _driver_of(session: Session) -> Any:
    """It is within the transaction only once the session has run a statement."""
    return (await (await session.connection()).get_raw_connection()).driver_connection


def sqlstate_of(error: BaseException) -> str | None:
    """PostgreSQL's code for the error, whether it came through SQLAlchemy or straight from asyncpg."""
    return getattr(error.orig if isinstance(error, DBAPIError) else error, "sqlstate", None)


def is_outage(error: BaseException) -> bool:
    """Whether PostgreSQL is to blame and not what was sent to it, so that the same work may succeed later."""
    if state := sqlstate_of(error):
        # Bad data, a broken constraint, and a value past one of its limits.
        return not state.startswith(("22", "23", "54"))
    return isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError | SQLAlchemyError)


class Database:
    def __init__(self, url: str, statement_seconds: float | None = STATEMENT_SECONDS) -> None:
        self._statement_seconds = statement_seconds
        # asyncpg reads the URL itself, so `sslmode` and the other libpq options work as providers print them.
        self.url = url.replace("postgresql+asyncpg://", "postgresql://", 1)
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self.connect,
            pool_size=POOL_SIZE,
            max_overflow=POOL_SIZE,
            pool_pre_ping=True,
            hide_parameters=True,
            json_serializer=lambda value: json.dumps(value, separators=(",", ":"), allow_nan=False),
        )
        self._sessions: Callable[[], Session] = async_sessionmaker(self.engine, expire_on_commit=False)

    async def connect(self) -> asyncpg.Connection:
        return await asyncpg.connect(
            self.url, timeout=CONNECT_SECONDS, command_timeout=self._statement_seconds
        )

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """The only place that commits. Never hold one across a model call."""
        async with self._sessions() as session, session.begin():
            yield session

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Session]:
        """A transaction whose queries all see one moment. After its first query, that can no longer be asked for."""
        async with self.transaction() as session:
            await session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
            yield session

    async def close(self) -> None:
        await self.engine.dispose()
