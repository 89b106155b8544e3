"""Finding plugins. The built-in ones register through the same entry-point group as anyone else's."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import pluggy

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Importers
from ..core.training.protocols import Trainer
from . import hooks


def load_importers() -> Importers:
    manager = _find_plugins()
    # Sorted, because the order of entry points depends on the file system.
    importers = Importers(
        file_formats=sorted(chain(*manager.hook.duet_file_formats()), key=lambda each: each.name),
        receivers=sorted(chain(*manager.hook.duet_receivers()), key=lambda each: each.path),
        connectors=sorted(chain(*manager.hook.duet_connectors()), key=lambda each: each.name),
    )
    _refuse_clashes(
        [
            *(f"the file format {each.name}" for each in importers.file_formats),
            *(f"the route {each.path}" for each in importers.receivers),
            *(f"the connector {each.name}" for each in importers.connectors),
        ]
    )
    return importers


def load_channel_types() -> list[ChannelType]:
    types = sorted(chain(*_find_plugins().hook.duet_channel_types()), key=lambda each: each.name)
    _refuse_clashes(f"the channel type {each.name}" for each in types)
    return types


def load_trainers() -> list[Trainer]:
    trainers = sorted(chain(*_find_plugins().hook.duet_trainers()), key=lambda each: each.name)
    _refuse_clashes(f"the trainer {each.name}" for each in trainers)
    return trainers


def _find_plugins() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.load_setuptools_entrypoints(hooks.GROUP)
    manager.check_pending()
    return manager


def _refuse_clashes(claims: Iterable[str]) -> None:
    if clash := next((claim for claim, plugins in Counter(claims).items() if plugins > 1), None):
        raise RuntimeError(f"Two plugins offer {clash}. Uninstall one of them.")
