"""Running sums over conversations. One that changes is taken out and put in again, so each `add` has a sign."""

from collections.abc import Mapping

import msgspec

BUCKET_BITS = 8


class Moments(msgspec.Struct, array_like=True):
    """Of whole numbers, so that taking one out leaves no trace."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, value: int, sign: int = 1) -> None:
        self.count += sign
        self.total += sign * value
        self.squares += sign * value * value

    def merge(self, other: "Moments") -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares

    def sums(self) -> tuple[int, int, int]:
        return self.count, self.total, self.squares


class Clustered(msgspec.Struct, array_like=True):
    """Hits among trials that come in clusters, as errors do among a conversation's requests."""

    trials: Moments = msgspec.field(default_factory=Moments)
    hits: int = 0
    hit_squares: int = 0
    products: int = 0

    def add(self, trials: int, hits: int, sign: int = 1) -> None:
        if trials:
            self.trials.add(trials, sign)
            self.hits += sign * hits
            self.hit_squares += sign * hits * hits
            self.products += sign * hits * trials


def bucket_of(milliseconds: float) -> int:
    """The top of its bucket. Buckets are 1 ms wide up to 256 ms, and under 0.8% wide from there."""
    below = max(0, -int(-milliseconds // 1) - 1)
    return (below | ((1 << max(0, below.bit_length() - BUCKET_BITS)) - 1)) + 1


def floor_of(bucket: int) -> int:
    """Every value in the bucket is above this."""
    return bucket - (1 << max(0, (bucket - 1).bit_length() - BUCKET_BITS))


class Timings(msgspec.Struct, array_like=True):
    """A histogram of clustered times, from which those above any bucket can be had as `Clustered` hits."""

    sizes: Moments = msgspec.field(default_factory=Moments)
    buckets: dict[int, list[int]] = {}
    """What each adds to `hits`, `hit_squares` and `products` of the buckets below it."""

    def add(self, counts: Mapping[int, int], sign: int = 1) -> None:
        """One cluster's times, by bucket."""
        if not counts:
            return
        size, above = sum(counts.values()), 0
        self.sizes.add(size, sign)
        for bucket in sorted(counts, reverse=True):
            count, sums = counts[bucket], self.buckets.setdefault(bucket, [0, 0, 0])
            sums[0] += sign * count
            sums[1] += sign * count * (2 * above + count)
            sums[2] += sign * count * size
            above += count
            if not sums[0]:
                del self.buckets[bucket]

    def above(self, bucket: int) -> Clustered:
        higher = [sums for each, sums in self.buckets.items() if each > bucket]
        return Clustered(self.sizes, *(sum(sums[n] for sums in higher) for n in range(3)))

    def at_rank(self, rank: int) -> int:
        """The bucket of that smallest time, from 1."""
        left = self.sizes.total
        for bucket in sorted(self.buckets, reverse=True):
            if (left := left - self.buckets[bucket][0]) < rank:
                return bucket
        raise ValueError("there is no such rank")
