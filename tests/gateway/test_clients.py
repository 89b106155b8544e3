"""OpenAI's own clients, with nothing changed but the base URL, the key and the conversation's header."""

import json
import shutil
import subprocess
from pathlib import Path

import openai
import pytest

from support.gateway import BREAK, DONE, HELLO, ROLE, USAGE_EVENT, event, streams
from support.provider import calls, error

NODE_CLIENT = "openai@7.79.0"
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
SEEN = {
    "plain": ["Hello", "incumbent"],
    "streamed": "Hello",
    "tool": '{"id": 7}',
    "streamed_tool": '{"id": 7}',
    "upstreams_error": ["RateLimitError", "slow_down"],
    "our_refusal": ["BadRequestError", "conversation_id_missing"],
    "broken_stream": ["APIError", "upstream_failed"],
}


def model(call):
    if call.question == "refuse":
        return error(429, "Slow down", code="slow_down")
    if not call.body.get("stream"):
        return calls(("find", {"id": 7})) if call.question == "tool" else "Hello"
    first = {"index": 0, "id": "1", "type": "function", "function": {"name": "find", "arguments": '{"id":'}}
    rest = {"index": 0, "function": {"arguments": " 7}"}}
    events = {
        "plain": [*HELLO[:-1], USAGE_EVENT, DONE],
        "tool": [
            ROLE,
            event({"tool_calls": [first]}),
            event({"tool_calls": [rest]}, "tool_calls"),
            USAGE_EVENT,
            DONE,
        ],
        "break": [ROLE, event("Hel"), BREAK],
    }
    return streams(*events[call.question])(call)


@pytest.fixture
def base_url(gateway):
    gateway.answers(model)
    yield f"{gateway.server}/api/gateway/v1"
    assert [(row["outcome"], row["cost"]) for row in gateway.rows(6)] == [("ANSWERED", "0.0035")] * 4 + [
        ("FAILED", None)
    ] * 2


def test_the_python_client(gateway, base_url):
    completions = openai.OpenAI(base_url=base_url, api_key=gateway.key, max_retries=0).chat.completions

    def asking(content, **more):
        headers = {"extra_headers": {"Duet-Conversation-Id": "python"}}
        return {"model": "ignored", "messages": [{"role": "user", "content": content}], **headers | more}

    def deltas(body):
        # As most programs do, which would fail on an event without choices.
        return [chunk.choices[0].delta for chunk in completions.create(**body, stream=True)]

    def failure(attempt):
        with pytest.raises(openai.APIError) as raised:
            attempt()
        return [raised.typename, raised.value.code]

    raw = completions.with_raw_response.create(**asking("plain"))
    called = completions.create(**asking("tool", tools=TOOLS))
    seen = {
        "plain": [raw.parse().choices[0].message.content, raw.headers["duet-arm"]],
        "streamed": "".join(delta.content or "" for delta in deltas(asking("plain"))),
        "tool": called.choices[0].message.tool_calls[0].function.arguments,
        "streamed_tool": "".join(
            c.function.arguments for d in deltas(asking("tool", tools=TOOLS)) for c in d.tool_calls or ()
        ),
        "upstreams_error": failure(lambda: completions.create(**asking("refuse"))),
        "our_refusal": failure(lambda: completions.create(**asking("plain", extra_headers=None))),
        "broken_stream": failure(lambda: deltas(asking("break"))),
    }
    assert seen == SEEN


@pytest.mark.skipif(not shutil.which("npm"), reason="Node and npm are not installed")
def test_the_node_client(gateway, base_url, tmp_path):
    subprocess.run(
        ["npm", "install", "--silent", "--no-audit", "--prefix", tmp_path, NODE_CLIENT], check=True
    )
    script = shutil.copy(Path(__file__).with_name("client.mjs"), tmp_path)
    done = subprocess.run(
        ["node", script, base_url, gateway.key], capture_output=True, text=True, timeout=120
    )
    assert json.loads(done.stdout or "null") == SEEN, done.stderr
