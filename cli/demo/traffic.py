"""The shop's application: it has conversations with made-up customers, and reports them as any application would."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from http.client import HTTPConnection, HTTPException
from random import Random
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec

from ...core.agents.templates import render
from ...core.rollouts.routing import BASE_PATH
from ..duetmachines import REQUEST_SECONDS, Failure
from .faults import faults_in
from .models import complete
from .scripts import Message, Script
from .team import Team

MOMENT_HEADER = "demo-moment"
AT_ONCE = 24


@dataclass(frozen=True)
class Visit:
    id: str
    """It also seeds all that the customer says."""
    at: datetime | None = None
    """None is now."""


def new_visit(script: Script, dice: Random, at: datetime | None = None) -> Visit:
    return Visit(f"{script.id_prefix}-{''.join(dice.choices('abcdefghjkmnpqrstuvwxyz23456789', k=8))}", at)


class Application:
    def __init__(self, team: Team, script: Script, gateway_key: str | None) -> None:
        """Without a gateway key, it calls its model itself and reports each call."""
        self._client, self._script, self._gateway_key = team.client, script, gateway_key
        live = team.read("agent", "liveConfiguration { model prompt values tools }", agent=script.agent)
        self._configuration = live["liveConfiguration"]

    def serve(self, visits: Sequence[Visit]) -> None:
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            records = [record for own in pool.map(self.converse, visits) for record in own]
        finally:
            pool.shutdown(cancel_futures=True)
        self.report(records)

    def end(self, visits: Sequence[Visit]) -> None:
        """For those that were cut off: calling again would be billed again, and no outcome would alarm the guard."""
        self.report([self.converse(visit)[-1] for visit in visits])

    def converse(self, visit: Visit) -> list[dict[str, Any]]:
        """It gives what is still to be reported: the ending, after any calls that the gateway did not see."""
        dice, at, records = Random(visit.id), visit.at, list[dict[str, Any]]()
        prompt = render(self._configuration["prompt"], self._configuration["values"])
        tools = [{"type": "function", "function": tool} for tool in self._configuration["tools"]]
        messages: list[Message] = [{"role": "system", "content": prompt}]
        for line in self._script.customer(dice):
            added: list[Message] = [{"role": "user", "content": line}]
            while added:
                request = {
                    "model": self._configuration["model"],
                    "messages": messages + added,
                    "tools": tools,
                }
                if self._gateway_key:
                    response = self._ask_the_gateway(self._gateway_key, visit.id, at, request)
                else:
                    response = complete(request)
                    call = {
                        "id": f"{visit.id}-{len(records)}",
                        "at": at,
                        "request": request,
                        "response": response,
                    }
                    records.append({"id": visit.id, "exchange": call})
                messages += [*added, answer := response["choices"][0]["message"]]
                added = [self._result_of(each) for each in answer.get("tool_calls") or ()]
                at = at and at + timedelta(seconds=1 if added else dice.uniform(8, 40))
        return [*records, {"id": visit.id, "ended": True, **self._how_it_went(dice, messages)}]

    def report(self, records: Sequence[dict[str, Any]]) -> None:
        self._post(
            f"/api/agents/{quote(self._script.agent)}/conversations", self._client.api_key, records, {}
        )

    def _ask_the_gateway(self, key: str, conversation_id: str, at: datetime | None, request: object) -> Any:
        headers = {"duet-conversation-id": conversation_id} | ({MOMENT_HEADER: at.isoformat()} if at else {})
        return self._post(f"{BASE_PATH}/chat/completions", key, request, headers)

    def _result_of(self, call: dict[str, Any]) -> Message:
        result = self._script.run_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
        return {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}

    def _how_it_went(self, dice: Random, messages: list[Message]) -> dict[str, Any]:
        went_wrong = any(faults_in(message["content"] or "") for message in messages[1:])
        is_resolved = dice.random() < (0.2 if went_wrong else 0.96)
        called = {call["function"]["name"] for each in messages for call in each.get("tool_calls") or ()}
        stars = dice.choice((4, 5, 5) if is_resolved else (1, 2, 3))
        return {
            "outcomes": {"resolved": is_resolved, "booked": self._script.booking_tool in called},
            "metadata": {"channel": dice.choice(("web", "web", "app", "sms")), "stars": stars},
        }

    def _post(self, path: str, key: str, body: object, headers: dict[str, str]) -> Any:
        headers |= {"authorization": f"Bearer {key}", "content-type": "application/json"}
        try:
            # Not httpx, which took a sixth of the time that the story needs.
            with closing(HTTPConnection(urlsplit(self._client.url).netloc, timeout=REQUEST_SECONDS)) as link:
                link.request("POST", path, msgspec.json.encode(body), headers)
                response = link.getresponse()
                answer = response.read()
        except (OSError, HTTPException) as error:
            cause = repr(error)
        else:
            if response.status == 200:
                return json.loads(answer)
            cause = f"HTTP {response.status}: {answer[:300].decode(errors='replace')}"
        raise Failure("NOT_SENT", f"The demo's traffic to {path} met {cause}", "Start the demo again.")
