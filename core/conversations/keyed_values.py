"""Values under a workspace's JSON keys, wherever JSON is in text: whole, quoted, cut short or as Python prints it."""

import json
import re
from collections.abc import Callable, Iterable, Sequence

from .detection import Find, Sensitive, find_sensitive
from .placeholders import OPEN, RESERVED

SHORTEST_ECHO = 4
# Masking these wherever they are repeated would break any JSON that has them.
LITERALS = {"null", "true", "false"}
STRING = r""""(?:[^"\\]|\\[\s\S])*+(?:"|\\?\Z)|'(?:[^'\\]|\\[\s\S])*+(?:'|\\?\Z)"""
TOKENS = re.compile(
    rf"(?P<string>{STRING})(?P<is_key>\s*:)?|(?P<number>-?\d[\d.]*)|(?P<bracket>[\[\]{{}}])|\w+"
)


class KeyedValues:
    def __init__(self, keys: Sequence[str], apply: Callable[[str, Iterable[Find]], str]) -> None:
        self._key = re.compile(rf"""["'](?i:{"|".join(map(re.escape, keys))})(\\*)["']\s*:\s*""")
        self._apply = apply

    def mask(self, text: str, values: set[str]) -> str:
        """It adds to `values` those that are distinctive enough to be looked for elsewhere."""
        if ":" not in text or not (keys := list(self._key.finditer(text))):
            return text
        if any(key[1] for key in keys):
            text = re.sub(STRING, lambda string: self._mask_inside(string[0], values), text)
            keys = list(self._key.finditer(text))
        finds: list[Find] = []
        read_to = 0
        for key in keys:
            if not key[1] and key.start() >= read_to:
                read_to = _add_scalars(text, key.end(), finds)
        finds = [as_known(text, find) for find in finds if OPEN not in text[find.start : find.end]]
        values.update(
            text[start:end]
            for start, end, kind, _ in finds
            if kind is Sensitive.VALUE and end - start >= SHORTEST_ECHO and text[start:end] not in LITERALS
        )
        return self._apply(text, finds)

    def _mask_inside(self, literal: str, values: set[str]) -> str:
        """For JSON inside a JSON string."""
        try:
            inner = json.loads(literal, strict=False) if '\\"' in literal else ""
        except ValueError:
            return literal
        inner = RESERVED.sub("\ufffd", inner).encode(errors="replace").decode()
        masked = self.mask(inner, values)
        return literal if masked == inner else json.dumps(masked, ensure_ascii=False)


def _add_scalars(text: str, position: int, finds: list[Find]) -> int:
    """Add the strings and numbers in the one JSON value that starts here, and say where it ends."""
    depth = 0
    while token := (TOKENS.search if depth else TOKENS.match)(text, position):
        position, string = token.end(), token["string"]
        if token["bracket"]:
            depth += 1 if token["bracket"] in "[{" else -1
        elif token["number"]:
            finds.append(Find(*token.span(), Sensitive.VALUE))
        elif string and len(string) > 2 and not (token["is_key"] and depth):
            finds.append(
                Find(token.start() + 1, token.end("string") - (string[-1] == string[0]), Sensitive.VALUE)
            )
        if depth <= 0:
            return position
    return len(text) if depth else position


def as_known(text: str, find: Find) -> Find:
    """An email address under a key gets the placeholder that it gets everywhere else."""
    known = next(find_sensitive(text[find.start : find.end]), None)
    whole = known and (known.start, known.end) == (0, find.end - find.start)
    return find._replace(kind=known.kind, kept=known.kept) if known and whole else find
