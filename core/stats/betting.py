"""Evidence that a rate over requests is above a limit, which stays valid however often it is looked at.

A gambler bets on each conversation in turn, and wins or loses in proportion to its hits beyond what the limit allows
a conversation of that length. If the rate over all requests is within the limit, no bet is in their favour, however
hits cluster or go with length. By Ville's inequality their wealth then ever reaches 40 times its start with a chance
of at most 1 in 40.

A bet must not lose more than there is, so all are scaled to the longest conversations seen. That is the one
assumption: nothing can allow for much longer ones that have yet to come.

The wealth is spread over several stakes, and over every conversation at which the betting could begin. So a model
that goes wrong after a good week has not used up what there was to bet with.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

# Two limits share the 5%.
WEALTH_NEEDED = 40
STAKES = np.array([0.05, 0.2, 0.45, 0.65, 0.85])
SMALLEST_SCALE = 10
FIRST_SHARE = 0.7
HORIZON = 10_000
"""How many of the latest conversations a look takes."""


def wealth(trials: ArrayLike, hits: ArrayLike, limit: float, first_number: int = 1) -> float:
    """Conversations are in the order in which they began. Leaving out the earliest can only lower the result."""
    won = _from_each_start(trials, hits, limit)
    shares = shares_of(np.arange(first_number, first_number + won.shape[1]))
    return float(np.exp(min(special.logsumexp(won + np.log(shares)) - np.log(len(STAKES)), 700)))


def likeliest_start(trials: ArrayLike, hits: ArrayLike, limit: float) -> int:
    """The index of the conversation from which betting would have won most."""
    return int(_from_each_start(trials, hits, limit).max(axis=0).argmax())


def _from_each_start(trials: ArrayLike, hits: ArrayLike, limit: float) -> np.ndarray:
    sizes = np.asarray(trials, dtype=float)
    # The second longest, so that one id that is never changed does not blunt every bet.
    scale = max(SMALLEST_SCALE, np.partition(sizes, -2)[-2] if len(sizes) > 1 else 0)
    return np.cumsum(log_growth(sizes, np.asarray(hits, dtype=float), limit, scale)[:, ::-1], axis=1)[:, ::-1]


def log_growth(
    sizes: np.ndarray, hits: np.ndarray, limit: float, scale: float = SMALLEST_SCALE
) -> np.ndarray:
    """A row for each stake, and a column for each conversation."""
    growth: np.ndarray = np.log1p(STAKES[:, None] * (hits / limit - sizes) / np.maximum(sizes, scale))
    return growth


def shares_of(numbers: np.ndarray) -> np.ndarray:
    """They add up to 1, and fall off so slowly that the millionth still has some."""
    later = np.maximum(numbers, 2)
    return np.where(
        numbers == 1, FIRST_SHARE, (1 - FIRST_SHARE) * (1 / np.log2(later) - 1 / np.log2(later + 1))
    )
