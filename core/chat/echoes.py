"""Finding a secret in what a server sent back, with its punctuation escaped for JSON, a URL or a page."""

import re

from ..kit.patterns import compile_pattern

BLANK = b"[key]"


class Echo:
    def __init__(self, secret: str) -> None:
        # No escaping touches letters and digits, so the longest run of them rules nearly everything out at once.
        self._anchor = max(re.findall("[A-Za-z0-9]*", secret), key=len).encode()
        self._pattern = compile_pattern("".join(map(_spellings, secret)))

    def blanked_in(self, sent: bytes) -> bytes:
        return bytes(self._pattern.sub(BLANK, sent)) if self._anchor in sent else sent


def _spellings(character: str) -> str:
    if character.isalnum():
        return character
    code = ord(character)
    return rf"(?:\\*\x{{{code:x}}}|(?i:\\+u{code:04x}|%{code:02x}|&#x{code:x};|&#{code};))"
