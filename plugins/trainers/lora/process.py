"""A training's own process: `python -m duet_machines.plugins.trainers.lora.process FOLDER`."""

import errno
import fcntl
import os
import select
import sys
import threading
import traceback
from pathlib import Path

import msgspec

from ... import TrainerFailed, TrainingReport
from .folder import Folder, Order

# The same machine may be serving the gateway.
NICENESS = 10


def main(folder: Folder) -> None:
    os.nice(NICENESS)
    order = msgspec.json.decode(folder.order.read_bytes(), type=Order)
    threading.Thread(target=_exit_when_unwanted, args=(folder,), daemon=True).start()
    report = folder.read_report()
    with folder.turn.open("ab") as turn:
        report.activity = "Waiting for another training to end."
        folder.write_report(report)
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            report.activity = "Loading the trainer."
            folder.write_report(report)
            from .fitting import fit

            fit(folder, order, report)
            report.state, report.activity, report.model = "succeeded", "Done.", str(folder.model)
        except Exception as error:
            traceback.print_exc()
            _fail(report, error)
        folder.write_report(report)


def _exit_when_unwanted(folder: Folder) -> None:
    """At once, and without a report: there is a checkpoint to go on from."""
    while folder.order.exists() and not select.select([sys.stdin], [], [], 0.5)[0]:
        pass
    os._exit(0)


def _fail(report: TrainingReport, error: Exception) -> None:
    """Other errors' own words may hold the server's paths or a conversation's text, and stay in the log."""
    report.state, said = "failed", str(error).lower()
    if isinstance(error, TrainerFailed):
        report.activity = error.reason
    elif isinstance(error, MemoryError) or "out of memory" in said or "can't allocate memory" in said:
        report.activity = (
            "The machine ran out of memory. Choose a smaller base model, or leave out long examples."
        )
    elif getattr(error, "errno", None) == errno.ENOSPC or "no space left" in said:
        report.activity = "The server's disk is full. Tell the operator."
    else:
        report.activity = (
            f"The trainer failed with {type(error).__name__}. The operator has its training.log."
        )


if __name__ == "__main__":
    main(Folder(Path(sys.argv[1])))
