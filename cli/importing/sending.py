"""Sending items to the server in batches, each while the next is being read."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ...core.conversations.values import Fragment, Item
from ..duetmachines import REFUSAL, Client, Failure

BATCH_BYTES = 2 * 1024 * 1024
BATCH_ITEMS = 2_000
UNDER_WAY = 2
RETRY_PAUSES = (1, 2, 4, 8, 15, 30)
IMPORT = f"""mutation($agent: String!, $source: String!, $items: String!) {{
  importItems(agent: $agent, source: $source, items: $items) {{
    ... on Imported {{ changed rejected {{ position cause }} }} {REFUSAL} }} }}"""


class Sender:
    """Two batches overlap, one being redacted while the other is written, unless they touch the same id."""

    def __init__(self, client: Client, agent_uid: str) -> None:
        self._client, self._agent_uid = client, agent_uid
        self._threads = ThreadPoolExecutor(UNDER_WAY)
        self._under_way: deque[tuple[set[str], Future[Any]]] = deque()
        self._source, self._size = "", 0
        self._lines: list[bytes] = []
        self._ids: set[str] = set()
        self.changed = 0
        self.rejected: list[dict[str, str]] = []

    def add(self, source: str, item: Item, encoded: bytes) -> None:
        if source != self._source or self._size >= BATCH_BYTES or len(self._lines) >= BATCH_ITEMS:
            self._send()
        self._source = source
        self._lines.append(encoded)
        self._ids.add(item.trace if isinstance(item, Fragment) else item.id)
        self._size += len(encoded)

    def finish(self) -> None:
        self._send()
        while self._under_way:
            self._collect()
        self._threads.shutdown()

    def _send(self) -> None:
        while len(self._under_way) == UNDER_WAY or any(ids & self._ids for ids, _ in self._under_way):
            self._collect()
        if self._lines:
            batch = {
                "agent": self._agent_uid,
                "source": self._source,
                "items": b"\n".join(self._lines).decode(),
            }
            self._under_way.append((self._ids, self._threads.submit(self._deliver, batch)))
            self._lines, self._ids, self._size = [], set(), 0

    def _collect(self) -> None:
        answer = self._under_way.popleft()[1].result()
        self.changed += answer["changed"]
        self.rejected += answer["rejected"]

    def _deliver(self, batch: dict[str, str]) -> Any:
        """Storing a batch twice changes nothing, so it is safe to try again."""
        for pause in (*RETRY_PAUSES, None):
            try:
                return self._client.ask(IMPORT, batch)
            except Failure as failure:
                if pause is None or not failure.may_pass:
                    failure.remedy += " What was stored is kept, and importing it again doubles nothing."
                    raise
                time.sleep(pause)
        return None
