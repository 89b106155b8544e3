"""Telling whether two names are of one model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select

from ..catalog.tables import Model
from ..kit.database import Session

# Any path, a Bedrock region, and a maker before a colon or a dot. In Ollama's llama3:8b the colon is no prefix.
MAKERS = "openai|azure|anthropic|google[\\w-]*|amazon|bedrock|cohere|meta|mistralai|groq|together|ollama"
PREFIX = re.compile(rf"\A(.*/)?((us|eu|apac|global)\.)?(({MAKERS})[:.])?")
# As in -2024-08-06, -08-2024, -05-20, -20241022 or @20241022, -0613, -002 and -latest.
DATE = r"20\d\d-\d\d-\d\d|[01]\d-20\d\d|[01]\d-[0-3]\d|20\d{6}|[0-2]\d{3}|00\d|latest"
# Bedrock adds its own version, and gpt-4-1106-preview has its date in the middle.
SNAPSHOT = re.compile(rf"([-@:]({DATE}))?(-v\d+:\d+)?(?=(-preview)?\Z)")


@dataclass(frozen=True)
class Names:
    served_as: dict[str, str]
    """By the catalog's names."""

    def model(self, name: str) -> str:
        """The same for every name of a model: without a provider's prefix or a snapshot's date."""
        return SNAPSHOT.sub("", PREFIX.sub("", self.served_as.get(name, name).strip().casefold()))

    def models(self, names: Iterable[str]) -> set[str]:
        return set(map(self.model, names))


async def read_names(session: Session) -> Names:
    """Removed models keep their names here, since past switches go by them."""
    rows = await session.execute(select(Model.name, Model.served_as).order_by(Model.seq))
    return Names({row.name: row.served_as for row in rows})
