"""What the SDK adds to its caller's time, while Duet accepts connections and never answers.

Run it with: PYTHONPATH=sdk/src .venv/bin/python benchmarks/sdk_overhead.py
"""

import logging
import socket
import statistics
import time

from duet_sdk import Duet

CALLS = 1000
ANSWER = {"role": "assistant", "content": "word " * 60}
USAGE = {"prompt_tokens": 900, "completion_tokens": 60}


def history(turns):
    return [{"role": "user", "content": "word " * 40}, {**ANSWER, "model": "small", "usage": USAGE}] * turns


def measure(name, url, send):
    duet, microseconds = Duet("Desk", url=url, api_key="key", max_queue_bytes=2**28), []
    for number in range(CALLS):
        began = time.perf_counter()
        send(duet, number)
        microseconds.append((time.perf_counter() - began) * 1e6)
        time.sleep(0.001)
    assert duet.stats.waiting == CALLS
    duet.close(0)
    percentiles = statistics.quantiles(microseconds, n=100)
    print(f"{name:28} median {percentiles[49]:5.0f} µs   p99 {percentiles[98]:5.0f} µs")


if __name__ == "__main__":
    logging.disable()
    short, long = history(10), history(100)
    exchange = {
        "request": {"model": "small", "messages": short},
        "response": {"choices": [{"message": ANSWER}], "usage": USAGE},
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        measure("send_outcome", url, lambda duet, number: duet.send_outcome(number, "resolved"))
        measure("send, 20 messages", url, lambda duet, number: duet.send(number, messages=short))
        measure("send, 200 messages", url, lambda duet, number: duet.send(number, messages=long))
        measure(
            "send_exchange, 20 messages", url, lambda duet, number: duet.send_exchange(number, **exchange)
        )
