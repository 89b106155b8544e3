"""Fetching a provider's list of models: all of it, or a failure. A part would pass for models being withdrawn."""

import asyncio

import aiohttp
import httpx

from ..chat.client import CONNECT_SECONDS
from ..chat.endpoints import Endpoint
from ..chat.failures import CallFailed, from_status, from_transport
from ..kit.reading import Unreadable, decode_json
from ..kit.runtime import Runtime
from .list_formats import FORMATS, Entry, Format
from .providers import key_of, list_format_of
from .tables import Provider

MAX_BYTES = 8 << 20
MAX_PAGES = 100
MAX_MODELS = 10_000


async def fetch_list(runtime: Runtime, provider: Provider) -> list[Entry]:
    """The provider's timeout and the limits above are for all the pages together."""
    try:
        async with asyncio.timeout(provider.timeout_seconds):
            entries = await _pages(runtime, provider, FORMATS[list_format_of(provider)])
    except httpx.ConnectTimeout:
        raise CallFailed(f"accepted no connection in {CONNECT_SECONDS} s") from None
    except (TimeoutError, httpx.TimeoutException):
        raise CallFailed(f"did not send its whole list within {provider.timeout_seconds} s") from None
    except (httpx.HTTPError, aiohttp.ClientError) as error:
        raise from_transport(error) from None
    except Unreadable as error:
        raise CallFailed(f"sent an unreadable list: {error}") from None
    if not any(entry.is_offered for entry in entries):
        raise CallFailed("listed no chat models")
    return entries


async def _pages(runtime: Runtime, provider: Provider, format_: Format) -> list[Entry]:
    key = key_of(provider, runtime.sealer)
    entries: dict[str, Entry] = {}
    cursor, room = None, MAX_BYTES
    for _ in range(MAX_PAGES):
        url = format_.url(provider.base_url, cursor)
        endpoint = Endpoint(
            provider.name,
            url,
            None,
            key,
            timeout_seconds=provider.timeout_seconds,
            key_header=format_.key_header,
        )
        body = await _get(runtime, endpoint, room)
        room -= len(body)
        page, cursor = format_.read_page(decode_json(body))
        entries |= {entry.name: entry for entry in page}
        if len(entries) > MAX_MODELS:
            raise CallFailed(f"listed more than {MAX_MODELS:,} models")
        if cursor is None:
            return list(entries.values())
    raise CallFailed(f"sent {MAX_PAGES} pages without coming to the end of its list")


async def _get(runtime: Runtime, endpoint: Endpoint, room: int) -> bytes:
    client = runtime.outbound.client(endpoint.url, trusted=True)
    timeout = httpx.Timeout(endpoint.timeout_seconds, connect=CONNECT_SECONDS)
    received = bytearray()
    async with client.stream("GET", endpoint.url, headers=endpoint.headers, timeout=timeout) as response:
        async for chunk in response.aiter_raw():
            received += chunk
            if len(received) > room:
                raise CallFailed(f"sent a list of more than {MAX_BYTES >> 20} MiB")
    if not response.is_success:
        said = received.decode(errors="replace")
        raise from_status(response.status_code, said, None, runtime.clock(), secrets=endpoint.secrets)
    return bytes(received)
