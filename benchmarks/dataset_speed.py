"""How long a dataset of 100,000 conversations takes to build and export, and how much memory that needs.

The server is started again after the import, so that each process's peak is the dataset's.
"""

import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from traffic_speed import peak_megabytes, sentence, ten_turns, write_lines

from support.product import COMMAND, Up, environment, up
from support.provider import calls
from support.traffic import Traffic, answer

CONVERSATIONS = int(os.environ.get("DATASET_CONVERSATIONS", 100_000))
MOST_SECONDS, MOST_MEGABYTES = 60, 300
AGENT = "Support"


def conversation(number: int) -> dict[str, Any]:
    """The import benchmark's ten exchanges, with a tool's call and its result in three of them."""
    made = ten_turns(number)
    for at in (16, 10, 4):
        using = calls(("find_booking", {"reference": f"B{number}-{at}"}))
        result = {"role": "tool", "tool_call_id": using["tool_calls"][0]["id"], "content": sentence(30)}
        made["messages"][at:at] = [answer(None, **using), result]
    return made | {"ended": True}


def timed(duet: Up, *arguments: str) -> tuple[float, float, Any]:
    """Seconds, the command's peak memory in MB, and its result."""
    began, peak = time.perf_counter(), 0.0
    command = [*COMMAND, "dataset", *arguments, "--agent", AGENT, "--json"]
    with subprocess.Popen(
        command, env=environment(**duet.operator.variables), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(OSError):
                peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.05)
        return time.perf_counter() - began, peak, json.loads(process.communicate()[0])


def measure(duet: Up, out: Path, what: str) -> None:
    building, waiting_peak, _ = timed(duet, "build")
    exporting, export_peak, exported = timed(duet, "export", "--out", str(out))
    if exported.get("examples") != CONVERSATIONS:
        raise SystemExit(f"The export went wrong: {exported}")
    worker, api = (max(map(peak_megabytes, duet.children(name))) for name in ("jobs.worker", "api.app"))
    print(
        f"{what}: built in {building:.1f} s and exported ({out.stat().st_size >> 20} MiB) in {exporting:.1f} s, "
        f"{building + exporting:.1f} s in all, target {MOST_SECONDS}. Peak memory: worker {worker:.0f} MB, "
        f"API {api:.0f} MB, command {max(waiting_peak, export_peak):.0f} MB, target {MOST_MEGABYTES}.",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_lines(log := folder / "log.jsonl", map(conversation, range(CONVERSATIONS)))
        with up(folder / "data") as duet:
            Traffic(duet.operator, AGENT)
            importing = [*COMMAND, "import", "--agent", AGENT, str(log)]
            subprocess.run(
                importing, env=environment(**duet.operator.variables), check=True, capture_output=True
            )
        with up(folder / "data") as duet:
            measure(duet, folder / "out.jsonl", f"{CONVERSATIONS:,} conversations")
            duet.operator.mutate("setPrivacy", redactedKeys=["dob"], redactedPatterns=[r"MRN-\d+"])
            measure(duet, folder / "out.jsonl", "Redacted again, by rules added since they arrived")


if __name__ == "__main__":
    main()
