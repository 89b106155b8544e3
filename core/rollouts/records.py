"""What a gateway tells the writer about a request. Records wait in Redis, so these shapes are a storage format."""

import hmac
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count
from random import getrandbits
from time import time_ns

import msgspec
import zstandard
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ..chat.usage import Usage
from ..conversations.validation import MAX_ITEM_BYTES
from ..conversations.values import Turn
from ..kit.reading import Unreadable
from ..kit.sealing import Sealer, derive
from .tables import Arm, RequestOutcome, Stage
from .tariffs import Tariff

MAX_TEXT_BYTES = MAX_ITEM_BYTES
FORMAT = b"\x01"
SALT_BYTES, NONCE_BYTES = 16, 12
UID_SLACK_SECONDS = 3_600

NOT_TEXT = "A message has a part that is not text."
TOO_LARGE = f"Its text is larger than {MAX_TEXT_BYTES >> 20} MiB."
SHED = "Its text was dropped while the request log was behind or Redis was away."


class RequestRecord(msgspec.Struct, omit_defaults=True, gc=False):
    uid: str
    agent_uid: str
    started_at: datetime
    outcome: RequestOutcome
    conversation_id: str | None = None
    count: int = 1
    stage: Stage | None = None
    window: int | None = None
    streamed: bool = False
    is_shadow: bool = False
    arm: Arm | None = None
    upstream_uid: str | None = None
    status: int | None = None
    answered_as: str | None = None
    """The model's name as the upstream gave it, which often has a date."""
    usage: Usage | None = None
    latency_ms: float | None = None
    first_token_ms: float | None = None
    error: str | None = None
    failover_cause: str | None = None
    failed_call: tuple[str, Usage] | None = None
    """After a failover, the candidate's uid and the usage that it reported, if it reported any."""
    not_logged: str | None = None
    silent_ms: int = 0
    """If the client left, how long it had been waiting for the upstream's next word."""
    tariff: Tariff | None = None
    """Set on a whole answer of the operator's model, with usage. A shadow call's is only for the cost gate."""
    answered_at: datetime | None = None
    """Set with `tariff`."""

    @property
    def was_served(self) -> bool:
        """Whether the model said or charged anything, which is what belongs in a conversation."""
        return self.outcome is RequestOutcome.ANSWERED or self.first_token_ms is not None or bool(self.usage)


class RecordText(msgspec.Struct, array_like=True, gc=False):
    """JSON as it was sent, not yet redacted."""

    request: bytes
    answer: bytes
    served_answer: bytes = b""
    """For a shadow call, what the current model said to the same request."""

    def __len__(self) -> int:
        return len(self.request) + len(self.answer) + len(self.served_answer)


class Answers(msgspec.Struct):
    """A shadow call's answer beside the one that was served, both redacted."""

    candidate: Turn | None
    incumbent: Turn | None

    @property
    def turns(self) -> list[Turn]:
        return [turn for turn in (self.candidate, self.incumbent) if turn]


def new_request_uid() -> str:
    return f"req_{time_ns() // 1000:014x}{getrandbits(48):012x}"


def request_uid_before(at: datetime) -> str:
    """It sorts before the uid of every request from then on. A uid and its start are read apart, hence the slack."""
    return f"req_{max(0, int(at.timestamp()) - UID_SLACK_SECONDS) * 1_000_000:014x}"


class Packer:
    """Seals batches of records, since Redis writes to disk. Figures and text go apart, so that text can be shed."""

    def __init__(self, sealer: Sealer) -> None:
        self._keys = [derive(key, "gateway records") for key in sealer.secret_keys]
        # A key of its own with counted nonces, since a busy gateway would wear out one key with random ones.
        self._salt = os.urandom(SALT_BYTES)
        self._cipher = _cipher_for(self._keys[0], self._salt)
        self._nonces = count()
        self._compressor = zstandard.ZstdCompressor(level=-1)
        self._decompressor = zstandard.ZstdDecompressor()

    def pack(self, values: Sequence[RequestRecord] | Sequence[RecordText | None]) -> bytes:
        nonce = next(self._nonces).to_bytes(NONCE_BYTES)
        plain = self._compressor.compress(msgspec.msgpack.encode(values))
        return b"".join([FORMAT, self._salt, nonce, self._cipher.encrypt(nonce, plain, None)])

    def unpack(self, figures: bytes, text: bytes | None) -> list[tuple[RequestRecord, RecordText | None]]:
        try:
            records = _RECORDS.decode(self._open(figures))
            texts = _TEXTS.decode(self._open(text)) if text else [None] * len(records)
            return list(zip(records, texts, strict=True))
        except InvalidTag:
            raise Unreadable("it was sealed with another secret key") from None
        except ValueError as error:
            raise Unreadable(f"it is not in a format that this release knows ({error})") from None

    def _open(self, sealed: bytes) -> bytes:
        if not sealed.startswith(FORMAT):
            raise ValueError("its first byte")
        nonce_at = len(FORMAT) + SALT_BYTES
        body_at = nonce_at + NONCE_BYTES
        salt, nonce, body = sealed[len(FORMAT) : nonce_at], sealed[nonce_at:body_at], sealed[body_at:]
        for key in self._keys:
            with suppress(InvalidTag):
                return self._decompressor.decompress(_cipher_for(key, salt).decrypt(nonce, body, None))
        raise InvalidTag


def _cipher_for(key: bytes, salt: bytes) -> AESGCM:
    return AESGCM(hmac.digest(key, salt, "sha256"))


_RECORDS = msgspec.msgpack.Decoder(list[RequestRecord])
_TEXTS = msgspec.msgpack.Decoder(list[RecordText | None])
