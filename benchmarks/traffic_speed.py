"""How fast conversations are imported and spans received, and how fast spend is read over a million conversations.

The server, its database and the sender share this machine's cores.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.product import COMMAND, Up, environment, up
from support.traffic import Traffic, answer

IMPORT_SIZES = (10_000, 50_000)
SPANS, SPANS_A_REQUEST, SENDERS = 60_000, 512, 2
SPEND_CONVERSATIONS = int(os.environ.get("SPEND_CONVERSATIONS", 1_000_000))
MODELS = ("gpt-4o", "gpt-4o-mini", "gpt-4.1", "claude-sonnet-4-5", "our-own")
PROMPT = "You answer the customers of an airline. Look a booking up before you change it. " * 15
TOOLS = [{"name": "find_booking", "description": "Look up a booking", "parameters": {"type": "object"}}]
NOW = datetime.now(UTC)

chance = random.Random(1)
WORDS = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(5000)]


def sentence(words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words))


def moment() -> datetime:
    return NOW - timedelta(days=chance.uniform(0, 29.9))


def ten_turns(number: int) -> dict[str, Any]:
    """Ten customer messages and ten answers, with an email address, a phone number and a keyed date to redact."""
    messages: list[dict[str, Any]] = [{"role": "system", "content": PROMPT}]
    for turn in range(10):
        private = (
            f' I am user{number}@corp.test, on 415-555-0100, {{"dob": "1984-07-29"}}.' if turn == 1 else ""
        )
        messages.append({"role": "user", "content": sentence(15) + private})
        messages.append(
            answer(f"{sentence(35)} on 2026-11-03 for $120.50", prompt=400 + 80 * turn, cached=300)
        )
    return {
        "id": f"c-{number}",
        "started_at": moment().isoformat(),
        "config": {"tools": TOOLS},
        "messages": messages,
    }


def write_lines(path: Path, records: Iterator[dict[str, Any]]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def timed_import(traffic: Traffic, path: Path, expected: int) -> tuple[float, float]:
    """Seconds, and the command's peak memory in MB."""
    started = time.perf_counter()
    arguments = [*COMMAND, "import", "--agent", traffic.uid, str(path), "--json"]
    process = subprocess.Popen(
        arguments,
        env=environment(**traffic.team.variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, peak_megabytes(process.pid))
        time.sleep(0.05)
    seconds = time.perf_counter() - started
    if process.returncode or traffic.spend(days=90)["conversations"] != expected:
        raise SystemExit(f"The import went wrong: {process.communicate()[0]!r}")
    return seconds, peak


def peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def measure_import(duet: Up, folder: Path) -> None:
    duet.operator.mutate("setPrivacy", redactedKeys=["dob"], redactedPatterns=[r"MRN-\d+"])
    for size in IMPORT_SIZES:
        write_lines(path := folder / "log.jsonl", map(ten_turns, range(size)))
        seconds, peak = timed_import(Traffic(duet.operator, f"Import {size}"), path, size)
        print(
            f"Import of {size:,} ({path.stat().st_size >> 20} MiB): {size / seconds:,.0f} a second, target 1,000. "
            f"Peak memory: command {peak:.0f} MB, API {peak_megabytes(duet.children('api.app')[0]):.0f} MB."
        )


def agent_run(number: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Four spans, children first: a call that asks for a tool, the tool, a call that answers, and the agent."""

    def text(role: str, content: str) -> dict[str, Any]:
        return {"role": role, "parts": [{"type": "text", "content": content}]}

    def model_call(sent: list[Any], answered: dict[str, Any]) -> dict[str, Any]:
        messages = {"input.messages": sent, "output.messages": [answered], "tool.definitions": TOOLS}
        plain = {
            "operation.name": "chat",
            "request.model": "gpt-4o",
            "usage.input_tokens": 500,
            "usage.output_tokens": 50,
        }
        return plain | {key: json.dumps(value) for key, value in messages.items()}

    history = [text("system", PROMPT), text("user", f"{sentence(20)} user{number}@corp.test")]
    asked = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "1", "name": "find_booking", "arguments": {}}],
    }
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": sentence(30)}]}
    yield "call0001", "agent001", model_call(history, asked)
    yield (
        "tool0001",
        "agent001",
        {"operation.name": "execute_tool", "tool.call.id": "1", "tool.call.result": sentence(30)},
    )
    yield "call0002", "agent001", model_call([*history, asked, result], text("assistant", sentence(35)))
    yield "agent001", "", {"operation.name": "invoke_agent", "conversation.id": f"c-{number}"}


def export_requests() -> Iterator[bytes]:
    for first in range(0, SPANS // 4, SPANS_A_REQUEST // 4):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for number in range(first, min(SPANS // 4, first + SPANS_A_REQUEST // 4)):
            for order, (span_id, parent, attributes) in enumerate(agent_run(number)):
                span = spans.add(
                    trace_id=(number + 1).to_bytes(16),
                    span_id=span_id.encode(),
                    parent_span_id=parent.encode(),
                )
                span.start_time_unix_nano = span.end_time_unix_nano = (int(NOW.timestamp()) + order) * 10**9
                for key, value in attributes.items():
                    field = "int_value" if isinstance(value, int) else "string_value"
                    setattr(span.attributes.add(key=f"gen_ai.{key}").value, field, value)
        yield request.SerializeToString()


def measure_otlp(duet: Up) -> None:
    traffic, bodies = Traffic(duet.operator, "OTLP"), list(export_requests())

    def send(body: bytes) -> None:
        traffic.post(
            "otlp/v1/traces", {"content-type": "application/x-protobuf"}, content=body
        ).raise_for_status()

    started = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, bodies))
    seconds = time.perf_counter() - started
    if traffic.spend()["all_calls"]["calls"] != SPANS // 2:
        raise SystemExit("Spans were lost or doubled.")
    print(
        f"OTLP: {SPANS / seconds:,.0f} spans a second, {sum(map(len, bodies)) // SPANS:,} bytes each, target 3,000."
    )


def measure_spend(duet: Up, folder: Path) -> None:
    def short(number: int) -> dict[str, Any]:
        calls = [
            answer("", chance.choice(MODELS), chance.choice([900, 40_000]), step=step)
            for step in ("router", "answer")
        ]
        return {"id": f"c-{number}", "started_at": moment().isoformat(), "messages": calls}

    write_lines(path := folder / "log.jsonl", map(short, range(SPEND_CONVERSATIONS)))
    traffic = Traffic(duet.operator, "Spend")
    timed_import(traffic, path, SPEND_CONVERSATIONS)
    times = []
    for _ in range(20):
        started = time.perf_counter()
        traffic.spend()
        times.append(1000 * (time.perf_counter() - started))
    print(
        f"Spend over {SPEND_CONVERSATIONS:,}: median {statistics.median(times):.0f} ms, "
        f"worst {max(times):.0f} ms, target 200."
    )


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name, up(Path(name) / "data") as duet:
        if "import" in parts:
            measure_import(duet, Path(name))
        if "otlp" in parts:
            measure_otlp(duet)
        if "spend" in parts:
            measure_spend(duet, Path(name))


if __name__ == "__main__":
    main(sys.argv[1:] or ["import", "otlp", "spend"])
