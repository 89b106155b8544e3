"""Outgoing HTTP. Each origin has a pool of its own, so that a hung one cannot starve the others."""

import ssl
from collections.abc import Collection
from functools import cached_property

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from yarl import URL

from .addresses import check_workspace_url, is_allowed, public_socket


class Outbound:
    def __init__(self, allow_hosts: Collection[str]) -> None:
        self._allow_hosts = allow_hosts
        self._clients: dict[tuple[URL, bool], httpx.AsyncClient] = {}

    def client(self, url: str, *, trusted: bool) -> httpx.AsyncClient:
        """A client for `url` that follows no redirects. Only the operator's own URLs are `trusted`."""
        parsed = URL(url) if trusted else check_workspace_url(url, self._allow_hosts)
        guarded = not (trusted or is_allowed(parsed, self._allow_hosts))
        pool = (parsed.origin(), guarded)
        if pool not in self._clients:
            connector = aiohttp.TCPConnector(
                limit=0, ssl=self._tls, socket_factory=public_socket if guarded else None
            )
            session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
            transport = AiohttpTransport(client=session, verify=self._tls)
            self._clients[pool] = httpx.AsyncClient(transport=transport, trust_env=False)
        return self._clients[pool]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()
