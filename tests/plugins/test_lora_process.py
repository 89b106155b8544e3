"""The trainer's care of its process, which waits for its turn throughout and so needs no PyTorch."""

import asyncio
import fcntl
import os
import signal
import subprocess
import sys

import pytest

from duet_machines.plugins import TrainingJob, TrainingOptions
from duet_machines.plugins.trainers.lora.trainer import LoraTrainer
from support.product import eventually, is_alive


@pytest.fixture
async def job(tmp_path):
    (folder := tmp_path / "trn_1").mkdir()
    made = TrainingJob("trn_1", str(tmp_path / "no model"), TrainingOptions(), folder)
    with (tmp_path / "turn.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield made
        await LoraTrainer().stop(made)


def processes(job):
    found = subprocess.run(["pgrep", "-f", f"lora.process {job.folder}"], capture_output=True, text=True)
    return [pid for pid in map(int, found.stdout.split()) if is_alive(pid)]


def is_gone(job):
    """A process's last thread may hold its lock for a moment after `ps` has stopped listing it."""
    with (job.folder / "process.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def environment_of(pid):
    return subprocess.run(["ps", "eww", str(pid)], capture_output=True, check=True).stdout


async def begun(trainer, job):
    await trainer.start(job)
    await trainer.look(job)
    eventually(lambda: "Waiting for another" in (job.folder / "report.json").read_text())
    (pid,) = processes(job)
    return pid


async def test_another_worker_finds_the_same_process_and_can_stop_it(job, monkeypatch):
    monkeypatch.setenv("DUET_SECRET_KEY", "the-sealing-key")
    first, second = LoraTrainer(), LoraTrainer()
    assert await first.look(job) is None
    pid = await begun(first, job)
    assert (await second.look(job)).state == "running"
    assert processes(job) == [pid]
    assert b"the-sealing-key" not in environment_of(pid)
    await second.stop(job)
    assert await first.look(job) is None
    eventually(lambda: not processes(job))


async def test_it_goes_with_its_worker_and_the_next_worker_takes_it_up(job):
    await LoraTrainer().start(job)
    looking = f"""import asyncio, pathlib, time
from duet_machines.plugins import TrainingJob, TrainingOptions
from duet_machines.plugins.trainers.lora.trainer import LoraTrainer
trainer = LoraTrainer()
asyncio.run(trainer.look(TrainingJob("trn_1", "m", TrainingOptions(), pathlib.Path({str(job.folder)!r}))))
time.sleep(120)"""
    worker = await asyncio.create_subprocess_exec(sys.executable, "-c", looking)
    eventually(lambda: processes(job))
    worker.kill()
    await worker.wait()
    eventually(lambda: is_gone(job))
    successor = LoraTrainer()
    assert (await successor.look(job)).state == "running"
    assert len(processes(job)) == 1
    await successor.stop(job)


@pytest.mark.parametrize(("number", "state"), [(signal.SIGKILL, "failed"), (signal.SIGTERM, "running")])
async def test_a_killed_process_is_a_failure_and_one_that_was_asked_to_stop_is_not(job, number, state):
    pid = await begun(trainer := LoraTrainer(), job)
    os.kill(pid, number)
    eventually(lambda: is_gone(job))
    report = await trainer.look(job)
    assert (report.state, "memory" in report.activity, len(processes(job))) == (
        state,
        state == "failed",
        state == "running",
    )
    await trainer.stop(job)


@pytest.mark.skipif(LoraTrainer().problem() is None, reason="the lora extra is installed")
def test_without_the_extra_it_cannot_be_enabled(duet, refused):
    with refused("TRAINER_OFF", "`lora` extra"):
        duet.operator.mutate("setTrainer", name="lora", baseModels=["small"])
