import subprocess
import sys
from textwrap import dedent

import pytest

from support.product import ROOT, environment

OPENING = """
import multiprocessing, os, signal, sys
from duet_sdk import Duet
duet = Duet("Desk", batch_delay=3600, request_timeout=3600, flush_timeout=float(sys.argv[1]))
"""


@pytest.fixture
def program(fake, tmp_path):
    def run(code, flush_timeout=30):
        (path := tmp_path / "agent.py").write_text(OPENING + dedent(code))
        variables = environment(
            DUET_URL=fake.url, DUET_API_KEY=fake.key, PYTHONPATH=str(ROOT / "sdk" / "src")
        )
        command = [sys.executable, path, str(flush_timeout)]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize(("ending", "code"), [("", 0), ("sys.exit(4)", 4), ("1 / 0", 1)])
def test_the_queue_is_sent_at_exit(program, fake, ending, code):
    assert program(f"duet.end('c')\n{ending}").returncode == code
    assert fake.ids == ["c"]


def test_exit_does_not_wait_for_a_hung_duet(program, fake):
    fake.faults.append("hang")
    ran = program("duet.end('c')", flush_timeout=0.3)
    assert (ran.returncode, ran.stderr) == (0, "Closed before Duet had confirmed every update. Dropped: 1.\n")


def test_a_signal_handler_can_flush_in_the_middle_of_a_send(program, fake):
    ran = program("""
        def stop(*_):
            duet.end("last")
            os._exit(0 if duet.close() else 1)

        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        while True:
            duet.end("busy")
    """)
    assert (ran.returncode, fake.ids[-1]) == (0, "last")


def test_a_forked_child_sends_its_own_updates_and_not_its_parents(program, fake):
    ran = program("""
        duet.end("connected")
        duet.flush()
        duet.end("queued")
        if not os.fork():
            duet.end("child")
            sys.exit()
        os.wait()
        duet.end("parent")
    """)
    assert (ran.returncode, fake.ids) == (0, ["connected", "child", "queued", "parent"])


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_multiprocessing_child_sends_before_it_ends(program, fake, method):
    ran = program(f"""
        def work():
            duet.end("child")

        if __name__ == "__main__":
            child = multiprocessing.get_context("{method}").Process(target=work)
            child.start()
            child.join()
    """)
    assert (ran.returncode, fake.ids) == (0, ["child"])


def test_it_imports_neither_openai_nor_the_server(program):
    assert program("assert not {'openai', 'duet_machines', 'pydantic'} & set(sys.modules)").stderr == ""
