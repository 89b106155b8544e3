"""A model that a workspace serves itself, as a run's side keeps it."""

from decimal import Decimal

import msgspec

from ..chat.endpoints import Endpoint, completions_url
from ..chat.pricing import Price, Rates
from ..kit.database import Json
from ..kit.sealing import Sealer


class OwnModel(msgspec.Struct, frozen=True):
    """A copy, so that a run goes on with the model that it began with."""

    uid: str
    name: str
    address: str
    """A digest of its URL."""
    key_header: str
    timeout_seconds: int
    input_rate: Decimal
    cached_input_rate: Decimal | None
    output_rate: Decimal
    sealed_url: str | None = None
    sealed_key: str | None = None
    """Both are erased when the run ends."""

    def endpoint(self, sealer: Sealer) -> Endpoint:
        return Endpoint(
            name=self.name,
            url=completions_url(sealer.unseal(self.sealed_url or "")),
            model=self.name,
            key=self.sealed_key and sealer.unseal(self.sealed_key),
            key_header=self.key_header,
            price=Price((Rates(self.input_rate, self.output_rate, self.cached_input_rate),)),
            timeout_seconds=self.timeout_seconds,
        )

    def stored(self) -> Json:
        stored: Json = msgspec.to_builtins(self)
        return stored


def own_model_of(stored: Json) -> OwnModel:
    return msgspec.convert(stored, OwnModel)


def without_secrets(stored: Json) -> Json:
    return stored | {"sealed_url": None, "sealed_key": None}
