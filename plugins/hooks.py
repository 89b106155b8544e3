"""The hooks that a plugin may implement."""

from collections.abc import Sequence

import pluggy

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Connector, FileFormat, Receiver
from ..core.training.protocols import Trainer

GROUP = "duet_machines"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def duet_file_formats() -> Sequence[FileFormat]:
    """Formats for `duetmachines import` to recognise."""
    return ()


@hookspec
def duet_receivers() -> Sequence[Receiver]:
    """Routes for the API to mount under each agent."""
    return ()


@hookspec
def duet_connectors() -> Sequence[Connector]:
    """Outside services that an agent can be connected to."""
    return ()


@hookspec
def duet_channel_types() -> Sequence[ChannelType]:
    """Ways of sending a workspace its alerts."""
    return ()


@hookspec
def duet_trainers() -> Sequence[Trainer]:
    """Ways of training a model on a dataset, for the operator to enable."""
    return ()
