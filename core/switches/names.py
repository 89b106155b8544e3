"""Telling whether two names are of one model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select

from ..catalog.tables import Model
from ..kit.database import Session

# As in gpt-4o-2024-08-06, claude-3-5-haiku-20241022 or @20241022, gpt-4-0613, gemini-1.5-pro-002 and …-latest.
SNAPSHOT = re.compile(r"[-@:](20\d\d-\d\d-\d\d|20\d{6}|[0-2]\d{3}|00\d|latest)\Z")


@dataclass(frozen=True)
class Names:
    served_as: dict[str, str]
    """By the catalog's names."""

    def model(self, name: str) -> str:
        """The same for every name of a model: without a provider's prefix or a snapshot's date."""
        return SNAPSHOT.sub("", self.served_as.get(name, name).casefold().rpartition("/")[2])

    def models(self, names: Iterable[str]) -> set[str]:
        return set(map(self.model, names))


async def read_names(session: Session) -> Names:
    """Removed models keep their names here, since past switches go by them."""
    rows = await session.execute(select(Model.name, Model.served_as).order_by(Model.seq))
    return Names({row.name: row.served_as for row in rows})
