"""Decimals travel as strings, never in exponent form, and counts as numbers too large for GraphQL's Int."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import NewType

import strawberry
from graphql import GraphQLError

from ..core.kit.money import write_decimal
from ..core.kit.refusals import invalid

DECIMAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")


def read_decimal(value: object) -> Decimal:
    # A JSON fraction has already been through a float, and may no longer be what was typed.
    if type(value) not in {str, int} or not DECIMAL.fullmatch(str(value)):
        raise GraphQLError('A Decimal is written as a string of digits, such as "2.50".')
    return Decimal(str(value))


DecimalScalar = strawberry.scalar(
    name="Decimal",
    description='An exact number as a string, such as "0.0125". Money is in US dollars.',
    serialize=write_decimal,
    parse_value=read_decimal,
)

Count = NewType("Count", int)
CountScalar = strawberry.scalar(
    name="Count", description="A whole number that may not fit in 32 bits.", serialize=int
)


def zoned(time: datetime | None) -> datetime | None:
    """A time that was given without a zone is UTC."""
    if time and not 1900 <= time.year < 9000:
        raise invalid(
            f"{time.year} is not a year that Duet deals in.", "Write the time as 2026-11-03T10:00:00Z."
        )
    return time and time.replace(tzinfo=time.tzinfo or UTC)
