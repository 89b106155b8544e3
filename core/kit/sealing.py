"""Secrets that must be read back, such as a provider's key, are stored sealed."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from .refusals import Refusal, RefusalCode, invalid

MAX_KEY_LENGTH = 8192


class Sealer:
    def __init__(self, secret_key: str) -> None:
        self._secret_key = secret_key
        self._fernet = Fernet(base64.urlsafe_b64encode(self.derive("sealing")))

    def derive(self, purpose: str) -> bytes:
        """A key for one purpose, which says nothing about the key for any other."""
        return hmac.digest(self._secret_key.encode(), f"duet {purpose}".encode(), "sha256")

    def seal(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Refusal(
                RefusalCode.CONFLICT,
                "A stored key was sealed with another secret key than this server's.",
                "Have the operator restore DUET_SECRET_KEY, or enter the stored key again.",
            ) from None


def checked_key(key: str) -> str:
    """An upstream's API key, fit to be sent in a header."""
    key = key.strip()
    if not (0 < len(key) <= MAX_KEY_LENGTH and key.isascii() and key.isprintable()):
        raise invalid("An API key is one line of ASCII characters.", "Copy the key again.")
    return key
