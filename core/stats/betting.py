"""Evidence that a rate over requests is above a limit, which stays valid however often it is looked at.

A gambler bets on each conversation in turn that it will have more hits than the limit allows. If the true rate is
within the limit, no bet is in their favour, and by Ville's inequality their wealth ever reaches 40 times its start
with a chance of at most 1 in 40. One bet a conversation makes that hold however its requests are correlated.

The wealth is spread over several stakes, and over every conversation at which the betting could begin. So a model
that goes wrong after a good week has not used up what there was to bet with.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

# Two limits share the 5%.
WEALTH_NEEDED = 40
STAKES = np.array([0.05, 0.2, 0.45, 0.65, 0.85])
# A bet is on the hits beyond the limit, over the conversation's length or this, whichever is more. The first weighs
# conversations alike, and the second requests.
SCALES = np.array([1, 16])
FIRST_SHARE = 0.7
HORIZON = 10_000
"""How many of the latest conversations a look takes."""


def wealth(trials: ArrayLike, hits: ArrayLike, limit: float, first_number: int = 1) -> float:
    """Conversations are in the order in which they began. Leaving out the earliest can only lower the result."""
    sizes, found = np.asarray(trials, dtype=float), np.asarray(hits, dtype=float)
    growth, excess = log_growth(sizes, found, limit), found - limit * sizes
    from_each_start = np.cumsum(growth[:, ::-1], axis=1)[:, ::-1]
    # Conversations of one request may fail often while requests as a whole do not, and the limit is on requests.
    is_over = np.cumsum(excess[::-1])[::-1] > 0
    if not is_over.any():
        return 0.0
    shares = shares_of(np.arange(first_number, first_number + len(sizes)))
    total = special.logsumexp((from_each_start + np.log(shares))[:, is_over]) - np.log(len(growth))
    return float(np.exp(min(total, 700)))


def likeliest_start(trials: Sequence[int], hits: Sequence[int], limit: float) -> int:
    """The index of the conversation from which betting would have won most."""
    growth = log_growth(np.asarray(trials, dtype=float), np.asarray(hits, dtype=float), limit)
    return int(np.cumsum(growth[:, ::-1], axis=1)[:, ::-1].max(axis=0).argmax())


def log_growth(sizes: np.ndarray, hits: np.ndarray, limit: float) -> np.ndarray:
    """A row for each way to bet, and a column for each conversation."""
    returns = (hits / limit - sizes) / np.maximum(sizes, SCALES[:, None])
    growth: np.ndarray = np.log1p(STAKES[:, None, None] * returns)
    return growth.reshape(len(STAKES) * len(SCALES), len(sizes))


def shares_of(numbers: np.ndarray) -> np.ndarray:
    """They add up to 1, and fall off so slowly that the millionth still has some."""
    later = (1 - FIRST_SHARE) * (
        1 / np.log2(np.maximum(numbers, 2)) - 1 / np.log2(np.maximum(numbers, 2) + 1)
    )
    return np.where(numbers == 1, FIRST_SHARE, later)
