"""A training's folder, which is all that its process and the workers share."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from ... import TrainingOptions, TrainingReport


class Order(msgspec.Struct, frozen=True):
    base_model: str
    options: TrainingOptions
    train_file: str
    validation_file: str


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def order(self) -> Path:
        """The process runs only while this is there."""
        return self.path / "order.json"

    @property
    def lock(self) -> Path:
        """Held for as long as the process lives."""
        return self.path / "process.lock"

    @property
    def turn(self) -> Path:
        """Held by the one training that has the machine."""
        return self.path.parent / "turn.lock"

    @property
    def log(self) -> Path:
        return self.path / "training.log"

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    @property
    def model(self) -> Path:
        return self.path / "model"

    def read_report(self) -> TrainingReport:
        return msgspec.json.decode((self.path / "report.json").read_bytes(), type=TrainingReport)

    def write_report(self, report: TrainingReport) -> None:
        write_whole(self.path / "report.json", report)


def write_whole(path: Path, value: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(value))
    draft.replace(path)
