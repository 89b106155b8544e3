"""Rounding and writing exact amounts."""

from decimal import Decimal
from fractions import Fraction


def rounded(dollars: Fraction, decimals: int = 2) -> Decimal:
    """Half away from zero, so that a loss rounds as a saving of the same size does."""
    steps = int(abs(dollars) * 10**decimals + Fraction(1, 2))
    return Decimal(f"{-steps if dollars < 0 else steps}e-{decimals}")


def write_decimal(value: Decimal) -> str:
    """With all its decimals and at least two, and never in exponent form."""
    whole, _, fraction = format(value, "f").partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(2, '0')}"


def write_dollars(value: Decimal) -> str:
    whole, _, fraction = write_decimal(value.copy_abs()).partition(".")
    return f"{'-' * (value < 0)}${int(whole):,}.{fraction}"
