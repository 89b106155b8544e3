"""The built-in alert channels."""

from collections.abc import Sequence

from .. import ChannelType, hookimpl
from .mail import EMAIL
from .slack import SLACK
from .teams import TEAMS
from .webhook import WEBHOOK


@hookimpl
def duet_channel_types() -> Sequence[ChannelType]:
    return [EMAIL, SLACK, TEAMS, WEBHOOK]
