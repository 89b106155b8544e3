"""What a trainer's plugin offers. It is handed plain values and files, and never sees the database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import msgspec


class TrainingOptions(msgspec.Struct, frozen=True):
    """What is None is the trainer's to choose."""

    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    rank: int | None = None
    max_tokens: int | None = None
    skip_long: bool = False
    """Leave out examples over the limit, and do not fail on them. None is ever cut short."""


@dataclass(frozen=True)
class TrainingJob:
    uid: str
    base_model: str
    options: TrainingOptions
    folder: Path
    """The training's own, until the training is deleted."""
    reference: str | None = None
    """What `start` returned. It is None if the worker was lost before it could store that."""

    @property
    def train_file(self) -> Path:
        """Chat JSON Lines. Both files are removed when the training ends."""
        return self.folder / "train.jsonl"

    @property
    def validation_file(self) -> Path:
        """It may be empty."""
        return self.folder / "validation.jsonl"


class Loss(msgspec.Struct, frozen=True, omit_defaults=True):
    step: int
    train: float | None = None
    validation: float | None = None


class TrainingReport(msgspec.Struct):
    """Its words are shown to the workspace, so they hold no secret."""

    state: Literal["running", "succeeded", "failed"] = "running"
    activity: str = ""
    """What it is doing or, once it has failed, the cause and the remedy."""
    step: int = 0
    steps: int = 0
    losses: list[Loss] = []
    notes: list[str] = []
    model: str | None = None
    """Once it has succeeded: a folder, or the name that a hosted service gave it."""


@dataclass
class TrainerFailed(Exception):
    reason: str
    transient: bool = False
    """The service did not answer, so the training may well be going on."""


class Trainer(Protocol):
    """Duet asks and the trainer answers, so a training outlives any one worker, wherever it runs."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def look_seconds(self) -> float:
        """How long to wait between looks."""

    def problem(self) -> str | None:
        """Why it cannot work on this server, such as a missing package or key, and what to do about that."""

    async def start(self, job: TrainingJob) -> str:
        """Begin, mark the work with `job.uid`, and return a reference to it. It is called once at most."""

    async def look(self, job: TrainingJob) -> TrainingReport | None:
        """The work, found by its reference or else by the uid. None if there is no such work."""

    async def stop(self, job: TrainingJob) -> None:
        """End the work if it goes on, and discard all but a finished model. It follows any ending, at least once."""
