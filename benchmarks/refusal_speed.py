"""How soon each input past a limit is refused, by an API whose memory is capped."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.capped import MIB, capped_api, capped_import, memory
from support.over_limits import FILES, REQUESTS, write_file
from support.product import up
from support.provider import host_providers

ROUNDS = 3
MOST_SECONDS = 5


def main() -> int:
    seconds: dict[str, float] = {}
    with (
        tempfile.TemporaryDirectory() as name,
        host_providers() as host,
        up(Path(name) / "data", f"--allow-host={host.address}") as duet,
        capped_api(duet, host.new_provider(), Path(name)) as api,
    ):
        at_rest = memory(api.pid, "VmRSS")
        for case in REQUESTS:
            times = []
            for _ in range(ROUNDS):
                body, started = case.over(), time.perf_counter()
                status, said = api.send(case.way, body, case.headers)
                times.append(time.perf_counter() - started)
                if status != case.status or case.saying not in said:
                    raise SystemExit(f"{case.name} was not refused: {status} {said[:200]}")
            seconds[case.name] = statistics.median(times)
        peak = memory(api.pid, "VmHWM")

        for case in FILES:
            path, started = write_file(Path(name), case, case.most + 1), time.perf_counter()
            if case.saying not in capped_import(path).communicate()[0].decode():
                raise SystemExit(f"{case.name} was not refused.")
            seconds[case.name] = time.perf_counter() - started

    for case_name, taken in sorted(seconds.items(), key=lambda each: each[1]):
        print(f"{taken * 1000:7.0f} ms  {case_name}")
    print(
        f"{len(seconds)} inputs: median {statistics.median(seconds.values()) * 1000:.0f} ms. "
        f"The API grew from {at_rest / MIB:.0f} MiB to {peak / MIB:.0f} MiB at most."
    )
    return 0 if max(seconds.values()) <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
