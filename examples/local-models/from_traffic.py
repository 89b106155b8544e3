"""Send traffic through the gateway to SmolLM2-1.7B, build tests from it, and check SmolLM2-360M on them."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import yaml
from ollama import serve_models
from private_duet import HERE, LIVE, STATE, Duet, announce, run_example, serve_duet

AGENT = "Library desk"
# The application takes its prompt, tools and parameters from this file. Duet is never given it, or its tests.
DESK = yaml.safe_load((HERE / "agent.yaml").read_text(encoding="utf-8"))
CUSTOMERS = [
    ["Search the catalog for Emma."],
    ["Please renew my loan L318."],
    ["Can you find the book Moby Dick?"],
    ["I need more time with loan L772. Please renew it."],
    ["Please look up Ulysses in the catalog."],
    ["How long can I keep a book?"],
    ["Renew loan L905, please."],
    ["Search the catalog for Jane Eyre.", "Now renew my loan L126."],
    ["Is the library open on Sunday?", "Then please renew my loan L640."],
    ["Find the book Persuasion for me."],
]
CATALOG = {
    "Emma": {"shelf": "A3"},
    "Moby Dick": {"shelf": "M8"},
    "Ulysses": {"status": "on loan", "due_back": "June 4"},
    "Jane Eyre": {"shelf": "B5"},
}
MOST_CALLS_AN_ANSWER = 4
ANSWER_SECONDS = 300
LOG_SECONDS = 30


def use_tool(name: str, arguments: dict[str, Any]) -> dict[str, str]:
    if name == "find_book":
        return CATALOG.get(str(arguments.get("title")), {"status": "not in the catalog"})
    if name == "renew_loan":
        return {"status": "renewed", "due": "March 18"}
    return {"error": "no such tool"}


def complete(gateway: httpx.Client, conversation_id: str, messages: list[dict[str, Any]]) -> Any:
    tools = [{"type": "function", "function": tool} for tool in DESK["tools"]]
    response = gateway.post(
        "chat/completions",
        json={"model": LIVE, "messages": messages, "tools": tools, **DESK["parameters"]},
        headers={"Duet-Conversation-Id": conversation_id},
    )
    if response.is_error:
        sys.exit(f"The gateway answered {response.status_code}: {response.text}")
    return response.json()["choices"][0]["message"]


def converse(gateway: httpx.Client, conversation_id: str, questions: list[str]) -> int:
    """An application's ordinary tool loop. It says how many requests it made."""
    messages: list[dict[str, Any]] = [{"role": "system", "content": DESK["prompt"]}]
    for question in questions:
        print(f"{conversation_id}: {question}", flush=True)
        messages.append({"role": "user", "content": question})
        for _ in range(MOST_CALLS_AN_ANSWER):
            messages.append(answer := complete(gateway, conversation_id, messages))
            if not answer.get("tool_calls"):
                print(f"  {' '.join((answer['content'] or '').split())}", flush=True)
                break
            for call in answer["tool_calls"]:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                result = json.dumps(use_tool(name, json.loads(arguments)))
                print(f"  {name}({arguments}) -> {result}", flush=True)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return sum(message["role"] == "assistant" for message in messages)


def send_traffic(duet: Duet, base_url: str) -> None:
    connect = ["gateway", "connect", "--agent", AGENT, "--create", "--rpm", "600"]
    connect += ["--base-url", base_url, "--model", LIVE, "--price", "0,0,0"]
    announce(*connect, "--json")
    connected = duet.read(*connect)
    print(f"\nSending {len(CUSTOMERS)} conversations to {connected['base_url']}", flush=True)
    with httpx.Client(
        base_url=connected["base_url"],
        headers={"Authorization": f"Bearer {connected['key']}"},
        timeout=ANSWER_SECONDS,
        trust_env=False,  # A proxy named in the environment could not reach this loopback port.
    ) as gateway:
        requests = sum(converse(gateway, f"chat-{n}", questions) for n, questions in enumerate(CUSTOMERS, 1))
    wait_until_logged(duet, requests)


def wait_until_logged(duet: Duet, requests: int) -> None:
    """The gateway answers first, and its log follows."""
    deadline = time.monotonic() + LOG_SECONDS
    while len(duet.read("gateway", "requests", "--agent", AGENT, "--limit", "200")["requests"]) < requests:
        if time.monotonic() > deadline:
            sys.exit(f"The gateway had not logged all {requests} requests after {LOG_SECONDS} s.")
        time.sleep(0.5)


def main() -> None:
    with (
        serve_models(STATE / "ollama") as base_url,
        # A new Duet each time, so that no traffic or test is left from an earlier run.
        tempfile.TemporaryDirectory() as folder,
        serve_duet(Path(folder), "--allow-host", urlsplit(base_url).netloc) as duet,
    ):
        duet.add_models(base_url)
        send_traffic(duet, base_url)
        duet.run("adopt", "--agent", AGENT)
        duet.run("tests", "build", "--agent", AGENT)
        duet.check(AGENT)


if __name__ == "__main__":
    run_example(main)
