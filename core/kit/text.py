"""Small rules for text that people type or read."""

import unicodedata

from .refusals import invalid

MAX_NAME_LENGTH = 200


def storable(text: str) -> str:
    """PostgreSQL text holds neither NUL nor a lone surrogate."""
    return text.replace("\x00", "\ufffd").encode("utf-8", "replace").decode()


def tidy(name: str) -> str:
    """One spelling for names that look alike, since things are matched by name."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def name_problem(name: str) -> str | None:
    if not name:
        return "cannot be empty"
    if len(name) > MAX_NAME_LENGTH:
        return f"is longer than {MAX_NAME_LENGTH} characters"
    if any(unicodedata.category(character) in {"Cc", "Cs"} for character in name):
        return "cannot hold control characters"
    return None


def checked_name(name: str, of: str) -> str:
    name = tidy(name)
    if problem := name_problem(name):
        raise invalid(f"The name of {of} {problem}.", "Give it a short, readable name.")
    return name


def require_length(text: str | None, most: int, named: str) -> None:
    if len(text or "") > most:
        raise invalid(f"{named} has at most {most:,} characters.", "Shorten it.")


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def clip(text: str, length: int = 300) -> str:
    """Outside text, cut down to one line that fits in a reason."""
    return shorten(" ".join(text[: length * 4].split()), length)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
