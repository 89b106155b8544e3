"""A role stops when it is asked to, whatever it has been through."""

import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, contextlib, os, signal
from duet_machines.jobs import process

process.CANCEL_AGAIN_SECONDS = 0.5

async def fail():
    await asyncio.sleep(0.01)
    raise OSError

async def after_a_failed_task_group():
    with contextlib.suppress(ExceptionGroup):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
    os.kill(os.getpid(), signal.SIGTERM)

async def after_a_lost_cancellation():
    os.kill(os.getpid(), signal.SIGTERM)
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.Future()

async def work():
    await {}()
    await asyncio.Future()

asyncio.run(process.until_signalled(work()))
"""


@pytest.mark.parametrize("mishap", ["after_a_failed_task_group", "after_a_lost_cancellation"])
def test_sigterm_stops_the_work(mishap):
    assert subprocess.run([sys.executable, "-c", PROGRAM.format(mishap)], timeout=60).returncode == 0
