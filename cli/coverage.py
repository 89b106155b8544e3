"""What tests cover of the traffic, for people."""

from collections.abc import Iterator
from typing import Any

from ..core.kit.text import count

COVERAGE = """coverage { tests imitating conversations covered unclassified share
  tools { name conversations tests uncheckedArguments } intents { name conversations tests } }"""
MOST_NAMED = 8


def describe_coverage(coverage: dict[str, Any]) -> Iterator[str]:
    if coverage["conversations"]:
        # Rounded down, so that 100% means all.
        percent = 100 * coverage["covered"] // coverage["conversations"]
        unclassified = (
            f" {coverage['unclassified']:,} have no tool or intent to go by, and count as untested."
            if coverage["unclassified"]
            else ""
        )
        yield f"Covers {percent}% of the latest {count(coverage['conversations'], 'conversation')}.{unclassified}"
    for kind in ("tools", "intents"):
        for heading, tested in (("Tested", True), ("Untested", False)):
            if own := [each for each in coverage[kind] if bool(each["tests"]) is tested]:
                yield f"{heading} {kind}: {_named(own)}."
    if free := [
        f"{tool['name']}({', '.join(tool['uncheckedArguments'])})"
        for tool in coverage["tools"]
        if tool["uncheckedArguments"]
    ]:
        yield f"Arguments that no test checks: {'; '.join(free)}."
    if coverage["imitating"]:
        yield (
            f"{coverage['imitating']:,} of {count(coverage['tests'], 'test')} can only show that the candidate does "
            "as live did, not that live was right."
        )


def _named(listed: list[dict[str, Any]]) -> str:
    names = [
        each["name"] + (f" ({each['conversations']:,})" if each["conversations"] else "") for each in listed
    ]
    return ", ".join(names[:MOST_NAMED]) + (
        f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    )
