"""The worker's side: starting a training's process, reading its reports, and bringing it back after a restart."""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ... import TrainingJob, TrainingReport
from .folder import Folder, Order, write_whole

PACKAGES = ("torch", "transformers", "datasets", "peft", "trl")
# With these the machine is being shut down, and the training is not to blame.
ASKED_TO_STOP = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)
KILLED = (
    "The training's process was killed, most likely for want of memory. "
    "Choose a smaller base model, or leave out long examples."
)


class LoraTrainer:
    name = "lora"
    description = (
        "LoRA on this server, on its GPU if it has one. It leaves a merged model for vLLM or Ollama."
    )
    look_seconds = 1.0

    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def problem(self) -> str | None:
        if all(map(find_spec, PACKAGES)):
            return None
        return "Its packages are not installed. Install Duet with the `lora` extra, and start it again."

    async def start(self, job: TrainingJob) -> str:
        folder = Folder(job.folder)
        folder.write_report(TrainingReport(activity="Starting."))
        write_whole(
            folder.order, Order(job.base_model, job.options, job.train_file.name, job.validation_file.name)
        )
        return job.uid

    async def look(self, job: TrainingJob) -> TrainingReport | None:
        """Whoever finds the work ordered and no process at it starts one, which goes on from the last checkpoint."""
        folder = Folder(job.folder)
        if not folder.order.exists():
            return None
        with _lock_if_free(folder) as lock:
            report = folder.read_report()
            if lock is None or report.state != "running":
                return report
            status = self._reap(job.uid)
            if status is None or status in ASKED_TO_STOP:
                self._processes[job.uid] = _spawn(folder, lock)
            else:
                crashed = (
                    f"The training's process ended with status {status}. The operator has its training.log."
                )
                report.state, report.activity = "failed", KILLED if status == -signal.SIGKILL else crashed
                folder.write_report(report)
            return report

    async def stop(self, job: TrainingJob) -> None:
        folder = Folder(job.folder)
        # The process may be another worker's, so it is not signalled. It watches for this.
        folder.order.unlink(missing_ok=True)
        self._reap(job.uid)
        while folder.lock.exists():
            with _lock_if_free(folder) as lock:
                if lock is not None:
                    break
            await asyncio.sleep(0.1)
        await asyncio.to_thread(shutil.rmtree, folder.scratch, ignore_errors=True)

    def _reap(self, uid: str) -> int | None:
        if (process := self._processes.pop(uid, None)) is None:
            return None
        process.kill()
        process.communicate()
        return process.returncode


@contextmanager
def _lock_if_free(folder: Folder) -> Iterator[int | None]:
    with folder.lock.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield file.fileno()


def _spawn(folder: Folder, lock: int) -> subprocess.Popen[bytes]:
    """It inherits the lock, so there is no moment in which a second could start.

    Its standard input closes when this worker goes, however that happens, and it goes too.
    """
    # Left to spin, PyTorch's threads slow it many times over whenever the server wants a core.
    environment = {"OMP_WAIT_POLICY": "PASSIVE"} | {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("DUET_") or name.endswith("_API_KEY"))
    }
    with folder.log.open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process", folder.path],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
        )
