"""One request to the conversations route, and what its answer means."""

from __future__ import annotations

import encodings.idna  # noqa: F401 (sockets import it on first use, and a fork just then would hang the child)
import gzip
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx

CONNECT_SECONDS = 5
LONGEST_RETRY_AFTER = 600
PASSING_STATUSES = {408, 425, 429}


class Misconfigured(Exception):
    pass


@dataclass
class Answer:
    problem: str | None = None
    """Why nothing was stored. It holds no key and no conversation text."""
    rejected: list[tuple[int | None, str]] = field(default_factory=list)
    """The index in the batch and the cause."""
    may_pass: bool = False
    retry_after: float = 0
    blames_body: bool = False


class Route:
    def __init__(self, agent: str, url: str | None, api_key: str | None, timeout: float) -> None:
        url, self._key = (url or "").strip().rstrip("/"), (api_key or "").strip()
        if not re.match(r"https?://[^/]", url, re.IGNORECASE):
            raise Misconfigured("it needs an http or https address. Set DUET_URL, or pass `url`")
        if not re.fullmatch(r"[!-~]+", self._key):
            raise Misconfigured("it needs a key, in plain ASCII. Set DUET_API_KEY, or pass `api_key`")
        if not agent:
            raise Misconfigured("it needs an agent's name or uid")
        self._url = httpx.URL(f"{url}/api/agents/{quote(str(agent), safe='')}/conversations")
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        # Made now so that httpx has finished its own imports before the program can fork.
        self._http: httpx.Client | None = httpx.Client()

    def forget_connections(self) -> None:
        """After a fork they are the parent's."""
        self._http = None

    def close(self) -> None:
        if self._http:
            self._http.close()

    def post(self, items: list[str]) -> Answer:
        headers = {
            "Authorization": f"Bearer {self._key}",
            "Content-Type": "application/json",
            "Content-Encoding": "gzip",
        }
        try:
            body = gzip.compress(f"[{','.join(items)}]".encode(), compresslevel=1)
            self._http = self._http or httpx.Client()
            return self._read(
                self._http.post(self._url, content=body, headers=headers, timeout=self._timeout)
            )
        except Exception as error:
            return Answer(type(error).__name__, may_pass=isinstance(error, httpx.RequestError))

    def _read(self, response: httpx.Response) -> Answer:
        status, said = response.status_code, {}
        with suppress(ValueError, TypeError):
            said = dict(response.json())
        if status in {200, 400} and "stored" in said:
            return Answer(rejected=[(_index(each), each["cause"]) for each in said.get("rejected", ())])
        error = said.get("error")
        if isinstance(error, dict) and "remedy" in error:
            words = f"{error.get('message')} {error['remedy']}".replace(self._key, "[key]")
        else:
            # A proxy's page can echo the request.
            words = "The answer is not Duet's. Check the address, and any proxy on the way."
        return Answer(
            f"HTTP {status}. {words}",
            may_pass=status >= 500 or status in PASSING_STATUSES,
            retry_after=_seconds(response.headers.get("Retry-After", "")),
            blames_body=status in {400, 413},
        )


def _index(rejection: dict[str, Any]) -> int | None:
    found = re.match(r"item (\d+)", str(rejection.get("position")))
    return int(found[1]) - 1 if found else None


def _seconds(retry_after: str) -> float:
    try:
        is_number = re.fullmatch(r"\d+(\.\d+)?", retry_after)
        seconds = (
            float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    except (ValueError, TypeError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER)
