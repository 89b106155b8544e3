"""Providers known by name. Each is switched on by its usual key variable in the server's environment."""

import os
from dataclasses import dataclass

from .tables import ListFormat


@dataclass(frozen=True)
class KnownProvider:
    name: str
    base_url: str
    key_variables: tuple[str, ...]
    list_format: ListFormat

    @property
    def key(self) -> str | None:
        return next((key for name in self.key_variables if (key := os.environ.get(name, "").strip())), None)


KNOWN_PROVIDERS = (
    KnownProvider("openai", "https://api.openai.com/v1", ("OPENAI_API_KEY",), ListFormat.OPENAI),
    KnownProvider(
        "google",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ListFormat.GOOGLE,
    ),
    KnownProvider("anthropic", "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), ListFormat.NONE),
    KnownProvider("together", "https://api.together.ai/v1", ("TOGETHER_API_KEY",), ListFormat.TOGETHER),
)
KNOWN_BY_URL = {known.base_url: known for known in KNOWN_PROVIDERS}
