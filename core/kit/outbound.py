"""Outgoing HTTP. Each origin has a pool of its own, so that a hung one cannot starve the others."""

import ssl
from collections.abc import Collection
from functools import cached_property

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from yarl import URL

from .addresses import check_workspace_url, is_allowed, public_socket

# Under the 5 s after which vLLM and other uvicorn servers close a connection, so that none is closed as it is reused.
KEEP_ALIVE_SECONDS = 4


class Outbound:
    def __init__(self, allow_hosts: Collection[str]) -> None:
        self._allow_hosts = allow_hosts
        self._sessions: dict[tuple[URL, bool], aiohttp.ClientSession] = {}
        self._clients: dict[aiohttp.ClientSession, httpx.AsyncClient] = {}

    def client(self, url: str, *, trusted: bool) -> httpx.AsyncClient:
        """A client for `url` that follows no redirects. Only the operator's own URLs are `trusted`."""
        session = self.session(url, trusted=trusted)
        if session not in self._clients:
            transport = AiohttpTransport(client=session, verify=self._tls)
            self._clients[session] = httpx.AsyncClient(transport=transport, trust_env=False)
        return self._clients[session]

    def session(self, url: str, *, trusted: bool) -> aiohttp.ClientSession:
        """The pool under `client`. Whoever uses it directly has to turn redirects off."""
        parsed = URL(url) if trusted else check_workspace_url(url, self._allow_hosts)
        guarded = not (trusted or is_allowed(parsed, self._allow_hosts))
        pool = (parsed.origin(), guarded)
        if pool not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0,
                ssl=self._tls,
                keepalive_timeout=KEEP_ALIVE_SECONDS,
                socket_factory=public_socket if guarded else None,
            )
            self._sessions[pool] = aiohttp.ClientSession(
                connector=connector, cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._sessions[pool]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
