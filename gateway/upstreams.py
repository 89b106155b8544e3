"""What is worked out once for each upstream, and which headers cross the gateway in each direction."""

import re
from collections.abc import Callable, Iterable

import aiohttp
import msgspec
from yarl import URL

from ..core.chat.client import CONNECT_SECONDS
from ..core.chat.echoes import Echo
from ..core.chat.usage import Usage
from ..core.kit.outbound import Outbound
from ..core.kit.refusals import Refusal
from ..core.rollouts.records import RequestRecord
from ..core.rollouts.routing import Target
from ..core.rollouts.tables import Arm
from .asgi import Header

CONNECTING = aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS)

# Anything else may be a credential of the client's, or describes its connection to us.
PASSED_UP = frozenset(
    [
        b"user-agent",
        b"accept",
        b"traceparent",
        b"tracestate",
        b"x-client-request-id",
        b"openai-beta",
        b"anthropic-beta",
    ]
)
# These name the client's account, which means nothing to another provider.
PASSED_TO_INCUMBENT = PASSED_UP | {b"openai-organization", b"openai-project"}
# What describes the upstream's connection or origin, or would give orders to a proxy in front of us.
NOT_PASSED_DOWN = re.compile(
    rb"connection|keep-alive|transfer-encoding|te|trailer|upgrade|date|server|alt-svc|set-cookie|location|refresh"
    rb"|content-(length|encoding|md5|digest)|strict-transport-security|clear-site-data|nel|report-to|x-sendfile"
    rb"|(duet|proxy|access-control|x-accel)-.*|.*[^a-z0-9_-].*|"
)
# The rest would tell of the operator's provider and account.
PASSED_FROM_THE_OPERATORS = frozenset([b"content-type", b"cache-control"])
CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
# Local servers take any key, and people give them `none` or `ollama`. Blanking such a word would spoil answers.
SHORTEST_HIDDEN_IN_ERRORS = 6
SHORTEST_HIDDEN_IN_ANSWERS = 12
MOST_NAMES_REMEMBERED = 200

Meter = Callable[[RequestRecord, Usage], None]


class Upstream:
    def __init__(self, target: Target, outbound: Outbound, meter: Meter | None) -> None:
        endpoint = target.endpoint
        self.meter = meter
        """Set for a model that the operator serves."""
        self.uid, self.arm, self.name = target.upstream_uid, target.arm, endpoint.name
        self.timeout_seconds, self.idle_seconds = endpoint.timeout_seconds, target.idle_seconds
        self.asks_for_usage = target.asks_for_usage
        self.url, self.model = URL(endpoint.url, encoded=True), msgspec.json.encode(endpoint.model)
        self.arm_header: Header = (b"duet-arm", target.arm.encode())
        self.session: aiohttp.ClientSession | Refusal
        try:
            self.session = outbound.session(endpoint.url, trusted=endpoint.trusted)
        except Refusal as refusal:
            self.session = refusal
        self._headers = endpoint.headers
        self._passed_up = PASSED_TO_INCUMBENT if target.arm is Arm.INCUMBENT else PASSED_UP
        self._passed_down: dict[bytes, bool] = {}
        self._in_errors, self._in_answers = (
            [Echo(secret) for secret in endpoint.secrets if len(secret) >= shortest]
            for shortest in (SHORTEST_HIDDEN_IN_ERRORS, SHORTEST_HIDDEN_IN_ANSWERS)
        )
        if meter and self.url.raw_host:
            self._in_errors.append(Echo(self.url.raw_host))

    def request_headers(self, given: dict[bytes, bytes]) -> dict[str, str]:
        passed = {
            name.decode(): given[name].decode("ascii", "ignore") for name in self._passed_up & given.keys()
        }
        return passed | self._headers

    def answer_headers(self, received: Iterable[Header]) -> list[Header]:
        headers = [self.arm_header]
        for name, value in received:
            if (passed := self._passed_down.get(name)) is None:
                folded = name.lower()
                passed = (
                    folded in PASSED_FROM_THE_OPERATORS
                    if self.meter
                    else not NOT_PASSED_DOWN.fullmatch(folded)
                )
                if len(self._passed_down) < MOST_NAMES_REMEMBERED:
                    self._passed_down[name] = passed
            if passed and not CONTROL.search(value):
                headers.append((name, self.without_secrets(value)))
        return headers

    def without_secrets(self, sent: bytes, *, is_error: bool = False) -> bytes:
        for echo in self._in_errors if is_error else self._in_answers:
            sent = echo.blanked_in(sent)
        return sent
