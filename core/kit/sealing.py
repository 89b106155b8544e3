"""Secrets that must be read back, such as a provider's key, are stored sealed."""

import base64
import hmac
import re
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken

from .refusals import Refusal, RefusalCode, invalid

MAX_KEY_LENGTH = 8192
# A Fernet token starts with its version, and the empty half of a 64-bit time.
SEALED = re.compile(r"gAAAAA[A-Za-z0-9_=-]{90,}")


def derive(secret_key: str, purpose: str) -> bytes:
    """A key for one purpose, which says nothing about the key for any other."""
    return hmac.digest(secret_key.encode(), f"duet {purpose}".encode(), "sha256")


class Sealer:
    def __init__(self, *secret_keys: str) -> None:
        """The first seals. Any of them opens, which is what lets a key be rotated while Duet runs."""
        self.secret_keys = tuple(dict.fromkeys(secret_keys))
        self._fernets = {
            key: Fernet(base64.urlsafe_b64encode(derive(key, "sealing"))) for key in self.secret_keys
        }

    @property
    def fingerprint(self) -> str:
        """Tells whether two processes seal with the same key."""
        return derive(self.secret_keys[0], "fingerprint").hex()[:8]

    def seal(self, secret: str) -> str:
        return self._fernets[self.secret_keys[0]].encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str:
        if (key := self.key_of(sealed)) is None:
            raise Refusal(
                RefusalCode.CONFLICT,
                "A stored key was sealed with another secret key than this server's.",
                "Have the operator restore DUET_SECRET_KEY, or enter the stored key again.",
            )
        return self._fernets[key].decrypt(sealed).decode()

    def key_of(self, sealed: str) -> str | None:
        for key, fernet in self._fernets.items():
            with suppress(InvalidToken):
                fernet.extract_timestamp(sealed)
                return key
        return None


def checked_key(key: str) -> str:
    """An upstream's API key, fit to be sent in a header."""
    key = key.strip()
    if not (0 < len(key) <= MAX_KEY_LENGTH and key.isascii() and key.isprintable()):
        raise invalid("An API key is one line of ASCII characters.", "Copy the key again.")
    return key
