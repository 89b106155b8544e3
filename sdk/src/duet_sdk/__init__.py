"""Send an agent's production conversations to Duet. Only the names listed here are public."""

from ._client import Duet
from ._scopes import conversation, step
from ._sender import Stats

__all__ = ["Duet", "Stats", "conversation", "step"]
