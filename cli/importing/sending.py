"""Sending items to the server in batches, each while the next is being read."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..duetmachines import REFUSAL, Client, Failure

BATCH_BYTES = 2 * 1024 * 1024
BATCH_ITEMS = 2_000
RETRY_PAUSES = (1, 2, 4, 8, 15, 30)
IMPORT = f"""mutation($agent: String!, $source: String!, $items: String!) {{
  importItems(agent: $agent, source: $source, items: $items) {{
    ... on Imported {{ changed rejected {{ position cause }} }} {REFUSAL} }} }}"""


class Sender:
    """One batch is under way at a time, since a later record of an id must win."""

    def __init__(self, client: Client, agent_uid: str) -> None:
        self._client, self._agent_uid = client, agent_uid
        self._thread = ThreadPoolExecutor(1)
        self._under_way: Future[Any] | None = None
        self._source, self._size = "", 0
        self._lines: list[bytes] = []
        self.changed = 0
        self.rejected: list[dict[str, str]] = []

    def add(self, source: str, encoded: bytes) -> None:
        if source != self._source or self._size >= BATCH_BYTES or len(self._lines) >= BATCH_ITEMS:
            self._send()
        self._source = source
        self._lines.append(encoded)
        self._size += len(encoded)

    def finish(self) -> None:
        self._send()
        self._collect()
        self._thread.shutdown()

    def _send(self) -> None:
        self._collect()
        if self._lines:
            batch = {
                "agent": self._agent_uid,
                "source": self._source,
                "items": b"\n".join(self._lines).decode(),
            }
            self._under_way, self._lines, self._size = self._thread.submit(self._deliver, batch), [], 0

    def _collect(self) -> None:
        if self._under_way:
            answer, self._under_way = self._under_way.result(), None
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
