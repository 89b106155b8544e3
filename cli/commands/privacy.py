"""`privacy`."""

import click

from ...core.kit.text import count
from ..duetmachines import REFUSAL, Client
from ..options import confirm, json_option
from ..output import show

PRIVACY = "retentionDays redactedPatterns redactedKeys"


def _read_retention(
    _: click.Context, __: click.Parameter, written: str | None
) -> dict[str, int | None] | None:
    if written is None or written.lower() == "forever":
        return None if written is None else {"days": None}
    if not (written.isascii() and written.isdigit() and len(written) < 9):
        raise click.BadParameter("give a number of days, or `forever`.")
    return {"days": int(written)}


@click.command()
@click.option(
    "--retention",
    metavar="DAYS",
    callback=_read_retention,
    help="Drop text after this many days, or `forever`.",
)
@click.option(
    "--redact-key", "keys", multiple=True, metavar="KEY", help="Redact what is under this JSON key."
)
@click.option(
    "--redact-pattern",
    "patterns",
    multiple=True,
    metavar="RE2",
    help="Redact what matches, or its first group.",
)
@click.option("--stop-redacting", "removed", multiple=True, metavar="RULE", help="Remove a key or a pattern.")
@click.option("--yes", is_flag=True, help="Do not ask before shortening the retention.")
@json_option
def privacy(
    yes: bool,
    retention: dict[str, int | None] | None,
    keys: tuple[str, ...],
    patterns: tuple[str, ...],
    removed: tuple[str, ...],
) -> None:
    """Show or change what the workspace redacts, and how long it keeps text. Dropped text cannot be brought back."""
    client = Client.from_environment()
    now = client.ask(f"{{ privacy {{ {PRIVACY} }} }}")
    for rule in set(removed) - {*now["redactedKeys"], *now["redactedPatterns"]}:
        raise click.UsageError(f"{rule!r} is not one of the workspace's keys or patterns.")
    if retention and (days := retention["days"]) and days < (now["retentionDays"] or days + 1):
        confirm(f"Text older than {count(days, 'day')} will be dropped now.", yes)
    if retention or keys or patterns or removed:
        document = f"""mutation($retention: RetentionInput, $keys: [String!], $patterns: [String!]) {{
          setPrivacy(retention: $retention, redactedKeys: $keys, redactedPatterns: $patterns) {{
            ... on Privacy {{ {PRIVACY} }} {REFUSAL} }} }}"""
        lists = {"keys": [*now["redactedKeys"], *keys], "patterns": [*now["redactedPatterns"], *patterns]}
        kept = {name: [rule for rule in rules if rule not in removed] for name, rules in lists.items()}
        now = client.ask(document, {"retention": retention, **kept})
    show(
        now,
        f"Text is kept for {count(now['retentionDays'], 'day')}."
        if now["retentionDays"]
        else "Text is kept for ever.",
        f"Redacted keys: {', '.join(now['redactedKeys']) or 'none'}",
        f"Redacted patterns: {'  '.join(now['redactedPatterns']) or 'none'}",
    )
