"""Users' patterns. RE2 runs in linear time, so no pattern can stall a process."""

from functools import lru_cache
from typing import Any

import re2


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def pattern_problem(pattern: str) -> str | None:
    try:
        compile_pattern(pattern)
    except re2.error as error:
        return f"is not a pattern in RE2 syntax ({error.args[0].decode(errors='replace')})"
    return None
