"""The built-in trainer."""

from collections.abc import Sequence

from .. import Trainer, hookimpl
from .lora.trainer import LoraTrainer


@hookimpl
def duet_trainers() -> Sequence[Trainer]:
    return [LoraTrainer()]
