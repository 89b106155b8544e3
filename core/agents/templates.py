"""Prompts are templates: `{{name}}` takes a value, and nothing else in them is special."""

import re
from collections.abc import Mapping

PLACEHOLDER = re.compile(r"\{\{[ \t]*([^\W\d]\w*)[ \t]*\}\}")


def placeholders(template: str) -> list[str]:
    return list(dict.fromkeys(PLACEHOLDER.findall(template)))


def render(template: str, values: Mapping[str, str]) -> str:
    """One pass, so a value that looks like a placeholder stays text."""
    return PLACEHOLDER.sub(lambda found: values[found[1]], template)
