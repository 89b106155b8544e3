"""The connections that one process shares among its requests or jobs."""

from redis.asyncio import BlockingConnectionPool, Redis

from .changes import Changes
from .clock import Clock, utc_now
from .database import Database
from .feeds import Feeds
from .outbound import Outbound
from .sealing import Sealer
from .settings import Settings
from .slots import Slots

REDIS_SECONDS = 3


class Runtime:
    def __init__(self, settings: Settings, clock: Clock = utc_now) -> None:
        self.settings = settings
        self.clock = clock
        self.database = Database(settings.database_url.get_secret_value())
        self.redis = Redis.from_pool(
            BlockingConnectionPool.from_url(
                settings.redis_url.get_secret_value(),
                max_connections=16,
                timeout=REDIS_SECONDS,
                socket_timeout=REDIS_SECONDS,
                socket_connect_timeout=REDIS_SECONDS,
            )
        )
        self.sealer = Sealer(*settings.secret_keys)
        self.changes = Changes(self.database)
        self.feeds = Feeds(self.changes)
        self.outbound = Outbound(settings.allow_hosts)
        self.slots = Slots(self.redis)

    async def aclose(self) -> None:
        await self.changes.close()
        await self.outbound.close()
        await self.redis.aclose()
        await self.database.close()
