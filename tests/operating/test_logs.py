"""No error's message, and no value of a library's, reaches the log."""

import json
import subprocess
import sys

import pytest

PREAMBLE = """
import asyncio, logging, warnings, structlog
from duet_machines.core.kit.logs import configure_logs, log_crashes
configure_logs()
log_crashes()
log, secret = structlog.get_logger("duet_machines"), "hun" + "ter2"
async def fail(): raise KeyError(secret)
"""


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("log.warning('failed', error=ValueError(secret))", {"error": "ValueError"}),
        (
            "log.error('failed', error=FileNotFoundError(2, 'Gone', secret))",
            {"error": "FileNotFoundError: Gone"},
        ),
        ("logging.getLogger('library').error('Bad value %s', secret)", {"event": "Bad value %s"}),
        ("warnings.warn(secret)", {"event": "<string>:8: UserWarning"}),
        ("raise ExceptionGroup(secret, [KeyError(secret)])", {"error": "ExceptionGroup, from KeyError"}),
        ("try: int(secret)\nexcept ValueError: log.exception('failed')", {"stack": ["__main__:8 <module>"]}),
        (
            "async def main(): asyncio.create_task(fail()); await asyncio.sleep(0)\nasyncio.run(main())",
            {"event": "Task exception was never retrieved", "error": "KeyError"},
        ),
    ],
)
def test_a_line_says_what_and_where_and_quotes_nothing(program, expected):
    logged = subprocess.run([sys.executable, "-c", PREAMBLE + program], capture_output=True, text=True).stderr
    line = json.loads(logged)
    assert {name: line[name] for name in expected} == expected
    assert "hunter2" not in logged
