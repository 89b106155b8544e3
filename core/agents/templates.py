"""Prompts are templates: `{{name}}` takes a value, and nothing else in them is special."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

PLACEHOLDER = re.compile(r"\{\{[ \t]*([^\W\d]\w*)[ \t]*\}\}")


@lru_cache(maxsize=16)
def placeholders(template: str) -> Mapping[str, int]:
    """Each name, with how often it is used. Cached, since every test asks about the same prompt."""
    return Counter(PLACEHOLDER.findall(template))


def render(template: str, values: Mapping[str, str]) -> str:
    """One pass, so a value that looks like a placeholder stays text. A name without a value stays as it is."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def match_values(template: str, text: str) -> dict[str, str] | None:
    """Values with which the template gives this text, taking each as short as it can be. None if there are none."""
    head, *rest = PLACEHOLDER.split(template)
    if not text.startswith(head) or not rest:
        return {} if text == template else None
    values, position = {}, len(head)
    for number, (name, fixed) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
        end = len(text) - len(fixed) if number == len(rest) // 2 else text.find(fixed, position)
        if end < position:
            return None
        values[name], position = text[position:end], end + len(fixed)
    return values if render(template, values) == text else None
