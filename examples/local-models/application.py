"""The library desk as an application would run it: an ordinary tool loop, through the gateway."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import yaml
from private_duet import HERE, LIVE, Duet, announce

AGENT = "Library desk"
DESK = yaml.safe_load((HERE / "agent.yaml").read_text(encoding="utf-8"))
MOST_CALLS_AN_ANSWER = 4
ANSWER_SECONDS = 300
LOG_SECONDS = 30

Message = dict[str, Any]
UseTool = Callable[[str, dict[str, Any]], dict[str, str]]


class Application:
    def __init__(self, gateway: httpx.Client) -> None:
        self.gateway, self.requests = gateway, 0

    def converse(self, conversation_id: str, questions: list[str], use_tool: UseTool) -> list[Message]:
        messages: list[Message] = [{"role": "system", "content": DESK["prompt"]}]
        for question in questions:
            print(f"{conversation_id}: {question}", flush=True)
            messages.append({"role": "user", "content": question})
            for _ in range(MOST_CALLS_AN_ANSWER):
                messages.append(answer := self._complete(conversation_id, messages))
                if not answer.get("tool_calls"):
                    print(f"  {' '.join((answer['content'] or '').split())}", flush=True)
                    break
                for call in answer["tool_calls"]:
                    name, arguments = call["function"]["name"], call["function"]["arguments"]
                    result = json.dumps(use_tool(name, json.loads(arguments)))
                    print(f"  {name}({arguments}) -> {result}", flush=True)
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return messages

    def _complete(self, conversation_id: str, messages: list[Message]) -> Any:
        tools = [{"type": "function", "function": tool} for tool in DESK["tools"]]
        response = self.gateway.post(
            "chat/completions",
            json={"model": LIVE, "messages": messages, "tools": tools, **DESK["parameters"]},
            headers={"Duet-Conversation-Id": conversation_id},
        )
        if response.is_error:
            sys.exit(f"The gateway answered {response.status_code}: {response.text}")
        self.requests += 1
        return response.json()["choices"][0]["message"]


@contextmanager
def behind_the_gateway(duet: Duet, base_url: str) -> Iterator[Application]:
    """On the way out, it waits for the gateway's log, which follows its answers."""
    connect = ["gateway", "connect", "--agent", AGENT, "--create", "--rpm", "600"]
    connect += ["--base-url", base_url, "--model", LIVE, "--price", "0,0,0"]
    announce(*connect, "--json")
    connected = duet.read(*connect)
    print(f"\nSending conversations to {connected['base_url']}", flush=True)
    with httpx.Client(
        base_url=connected["base_url"],
        headers={"Authorization": f"Bearer {connected['key']}"},
        timeout=ANSWER_SECONDS,
        trust_env=False,  # A proxy named in the environment could not reach this loopback port.
    ) as gateway:
        yield (application := Application(gateway))
    deadline = time.monotonic() + LOG_SECONDS
    while duet.read("gateway", "requests", "--agent", AGENT)["total"] < application.requests:
        if time.monotonic() > deadline:
            sys.exit(f"The gateway had not logged all {application.requests} requests after {LOG_SECONDS} s.")
        time.sleep(0.5)
