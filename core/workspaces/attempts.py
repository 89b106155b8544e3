"""How often a password may be tried. The count is in Redis, so that it holds over every copy of the API."""

from dataclasses import dataclass
from math import ceil

from redis.asyncio import Redis

from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import count
from .credentials import digest_of

WINDOW_SECONDS = 15 * 60
MOST_FOR_AN_EMAIL = 10
# A whole office can have one address, so this is set well above what honest slips add up to.
MOST_FROM_AN_ADDRESS = 100


@dataclass(frozen=True)
class Attempt:
    redis: Redis
    email: str
    address: str

    @property
    def _limits(self) -> dict[str, int]:
        return {
            f"duet:attempts:address:{self.address}": MOST_FROM_AN_ADDRESS,
            f"duet:attempts:email:{digest_of(self.email)}": MOST_FOR_AN_EMAIL,
        }

    async def begin(self) -> None:
        """It is counted before the password is looked at, so that many at once gain nothing."""
        for key, most in self._limits.items():
            made, seconds = await self._add(key, 1)
            if made > most:
                raise Refusal(
                    RefusalCode.LIMIT_EXCEEDED,
                    "Too many passwords have been tried.",
                    f"Wait {count(ceil(seconds / 60), 'minute')}, or ask an admin for a sign-in link.",
                )

    async def succeed(self) -> None:
        """Only this one is taken back. Anyone can have an account under any email, and clear nobody else's count."""
        for key in self._limits:
            await self._add(key, -1)

    async def _add(self, key: str, attempts: int) -> tuple[int, int]:
        async with self.redis.pipeline(transaction=True) as pipeline:
            pipeline.incrby(key, attempts)
            pipeline.expire(key, WINDOW_SECONDS, nx=True)
            pipeline.ttl(key)
            made, _, seconds = await pipeline.execute()
        return made, seconds
