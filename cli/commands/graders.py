"""`graders` and `signals`."""

import json
import shlex
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ..documents import operation
from ..duetmachines import REFUSAL, Client
from ..gradings import COUNTS, grade
from ..options import (
    agent_option,
    json_option,
    latest_option,
    preview_option,
    wait_option,
    yes_flag,
    yes_option,
)
from ..output import moment, remark, show, table, tell

GRADER = f"uid version isJudged when expectations publishedAt {COUNTS}"
CATEGORY = f"name critical published {{ {GRADER} }} draft {{ {GRADER} }} labels {{ passed failed }}"
SIGNAL = f"name definition isJudged {COUNTS}"
# What a flag adds to a grader's `expect` or a signal's `where`.
OF_THE_AGENT = {
    "says": ("TEXT", "The agent says this."),
    "never_says": ("TEXT", "The agent never says this."),
    "matches": ("PATTERN", "Something that the agent says matches this RE2 pattern."),
    "calls": ("TOOL", "The agent calls this tool."),
    "never_calls": ("TOOL", "The agent never calls this tool."),
}
EXPECTATIONS = OF_THE_AGENT | {"rubric": ("TEXT", "A requirement for the judge to rule on.")}
CONDITIONS = OF_THE_AGENT | {
    "customer_says": ("TEXT", "The customer says this."),
    "customer_matches": ("PATTERN", "Something that the customer says matches this."),
    "customer_turns_over": ("N", "The customer has more turns than this."),
}

critical_option = click.option(
    "--critical/--not-critical",
    default=None,
    help="Whether one failure in the category is too many. It takes effect at once.",
)
most_option = click.option("--limit", "most", type=int, help="Take only the newest so many conversations.")


def _list_options(
    into: str, kinds: dict[str, tuple[str, str]]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """One repeatable flag for each kind. The command gets them as one list, in the agent file's shape."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathering(**given: Any) -> Any:
            listed = [{kind: value} for kind in kinds for value in given.pop(kind)]
            return command(**given, **{into: listed})

        decorated: Callable[..., Any] = gathering
        for kind, (metavar, described) in reversed(kinds.items()):
            decorated = click.option(
                f"--{kind.replace('_', '-')}", metavar=metavar, multiple=True, help=described
            )(decorated)
        return decorated

    return decorate


@click.group()
def graders() -> None:
    """Your own standard for an agent's conversations: a grader for each category."""


@graders.command("list")
@agent_option
@json_option
def list_graders(agent: str) -> None:
    """List categories, with their graders and what those have ruled."""
    document = f"query($agent: String!) {{ agent(agent: $agent) {{ categories {{ {CATEGORY} }} }} }}"
    found = Client.from_environment().ask(document, {"agent": agent})
    rows = [
        [
            _title(each),
            _graders_of(each),
            *(_counts(each["published"]) if each["published"] else [""] * 3),
            sum(each["labels"].values()),
        ]
        for each in found["categories"]
    ]
    headings = ["Category", "Grader", ">Pass", ">Fail", ">No verdict", ">Labels"]
    show(found, table(headings, rows, empty="There are none yet. See `duetmachines graders draft`."))


def _graders_of(category: dict[str, Any]) -> str:
    published = category["published"]
    named = [f"version {published['version']}, {_how(published)}"] if published else ["none published"]
    return ", ".join(named + ["with a draft"] * bool(category["draft"]))


def _title(category: dict[str, Any]) -> str:
    return f"{category['name']}{' (critical)' if category['critical'] else ''}"


def _clause(written: dict[str, Any]) -> str:
    """One expectation, condition or point, much as the agent file has it."""
    ((kind, value),) = written.items()
    match value:
        case {"tool": tool, "with": arguments}:
            value = f"{tool} with {json.dumps(arguments, ensure_ascii=False)}"
        case {"tool": tool}:
            value = tool
        case dict():
            value = json.dumps(value, ensure_ascii=False)
    return f"{kind}: {value}"


def _expects(grader: dict[str, Any]) -> str:
    when = [f"when {_clause(grader['when'])}"] if grader["when"] else []
    return "\n".join([*when, *map(_clause, grader["expectations"])])


def _asks(signal: dict[str, Any]) -> str:
    question = [signal["question"]] if "question" in signal else []
    return "\n".join([*map(_clause, signal.get("where", ())), *question])


def _command(words: str, name: str, agent: str) -> str:
    return f"`duetmachines {words} {shlex.quote(name)} --agent {shlex.quote(agent)}`"


def _when_it_runs(rule: dict[str, Any], group: str, name: str, agent: str) -> str:
    if not rule["isJudged"]:
        return "It runs on past conversations now, and on each one that ends."
    return f"It runs on each conversation that is judged. For past ones: {_command(f'{group} backfill', name, agent)}."


def _how(rule: dict[str, Any]) -> str:
    return "judged" if rule["isJudged"] else "in code"


def _counts(rule: dict[str, Any]) -> list[str]:
    return [f"{number:,}" for number in rule["counts"].values()]


def _category(agent: str, name: str, fields: str) -> Any:
    document = (
        f"query($agent: String!, $name: String!) {{ category(agent: $agent, name: $name) {{ {fields} }} }}"
    )
    return Client.from_environment().ask(document, {"agent": agent, "name": name})


def _change(field: str, declared: dict[str, str], variables: dict[str, Any], fields: str) -> Any:
    document = operation("mutation", field, {"agent": "String!"} | declared, f"{fields} {REFUSAL}")
    return Client.from_environment().ask(document, variables)


def _change_category(field: str, declared: dict[str, str], variables: dict[str, Any]) -> Any:
    found = _change(field, declared, variables, f"... on Category {{ {CATEGORY} }}")
    show(found, f"{_title(found)}: {_graders_of(found)}.")
    return found


@graders.command("show")
@agent_option
@click.argument("category")
@json_option
def show_category(agent: str, category: str) -> None:
    """Print what a category's published grader and its draft expect."""
    found = _category(agent, category, CATEGORY)
    rows = [
        [f"Version {grader['version']}" if grader["publishedAt"] else "Draft", _how(grader), _expects(grader)]
        for grader in filter(None, (found["published"], found["draft"]))
    ]
    show(
        found,
        f"{_title(found)}. Labels: {found['labels']['passed']:,} pass, {found['labels']['failed']:,} fail.",
        table(["Grader", "Ruled", "Expects"], rows, empty="It has no grader and no draft."),
    )


@graders.command("category")
@agent_option
@click.argument("name")
@critical_option
@json_option
def set_category(**variables: Any) -> None:
    """Add a category, so that conversations can be labelled in it, or change whether it is critical."""
    _change_category("setCategory", {"name": "String!", "critical": "Boolean"}, variables)


@graders.command()
@agent_option
@click.argument("category")
@critical_option
@click.option(
    "--when-calls",
    metavar="TOOL",
    help="Only for conversations with a call of this tool. What is required counts from that call on.",
)
@_list_options("expect", EXPECTATIONS)
@json_option
def draft(agent: str, when_calls: str | None, **grader: Any) -> None:
    """Write a category's draft. All that the flags say must hold, and each may be repeated."""
    if not grader["expect"]:
        raise click.UsageError("Say what must hold, with --rubric, --never-says or another flag.")
    written = grader | {"when": when_calls and {"calls": when_calls}}
    _change_category("saveGraderDraft", {"grader": "JSON!"}, {"agent": agent, "grader": written})
    tell("Measure the draft with `duetmachines graders align`, and put it in force with `graders publish`.")


@graders.command()
@agent_option
@click.argument("category")
@preview_option
@wait_option
@json_option
def align(agent: str, category: str, preview: bool, wait: bool) -> int:
    """Measure a category's draft, or else its published grader, against Review's labels. It is free."""
    found = _category(agent, category, "name draft { uid } published { version }")
    if found["draft"] or found["published"]:
        measured = "the draft" if found["draft"] else f"version {found['published']['version']}"
        remark(f"This measures {measured} of {found['name']}.")
    return grade(agent, {"purpose": "ALIGNMENT", "category": category}, preview=preview, wait=wait)


@graders.command()
@agent_option
@click.argument("category")
@json_option
def publish(**variables: Any) -> None:
    """Put a category's draft in force."""
    found = _change_category("publishGrader", {"category": "String!"}, variables)
    tell(_when_it_runs(found["published"], "graders", found["name"], variables["agent"]))


@graders.command()
@agent_option
@click.argument("category")
@json_option
def discard(**variables: Any) -> None:
    """Throw a category's draft away."""
    _change_category("discardGraderDraft", {"category": "String!"}, variables)


@graders.command()
@agent_option
@click.argument("category")
@latest_option()
@json_option
def versions(agent: str, category: str, first: int) -> None:
    """List what has been published in a category, newest first."""
    document = f"""query($agent: String!, $category: String!, $first: Int!) {{
      category(agent: $agent, name: $category) {{ versions(first: $first) {{ nodes {{ {GRADER} }} }} }} }}"""
    found = Client.from_environment().ask(document, {"agent": agent, "category": category, "first": first})[
        "versions"
    ]["nodes"]
    rows = [[each["version"], moment(each["publishedAt"]), _expects(each)] for each in found]
    show(
        {"versions": found},
        table([">Version", "Published", "Expects"], rows, empty="None has been published."),
    )


@graders.command("backfill")
@agent_option
@click.argument("category")
@most_option
@preview_option
@yes_flag
@wait_option
@json_option
def backfill_grader(agent: str, category: str, most: int | None, **how: bool) -> int:
    """Run a published grader on the ended conversations that it has no verdict on."""
    return grade(agent, {"purpose": "BACKFILL", "category": category, "most": most}, **how)


@graders.command("remove")
@agent_option
@click.argument("name", metavar="CATEGORY")
@yes_option("Its published grader and its draft will both go.")
@json_option
def remove_category(**variables: Any) -> None:
    """Remove a category."""
    _remove("removeCategory", variables)


def _remove(field: str, variables: dict[str, Any]) -> None:
    removed = _change(field, {"name": "String!"}, variables, "... on Removed { name }")
    show(removed, f"Removed {removed['name']}.")


@click.group()
def signals() -> None:
    """Yes-or-no questions that are asked of every ended conversation."""


question_option = click.option(
    "--question", help="For the judge, about conversations that meet the other flags."
)


@signals.command("list")
@agent_option
@json_option
def list_signals(agent: str) -> None:
    """List signals, with their counts."""
    document = f"query($agent: String!) {{ agent(agent: $agent) {{ signals {{ {SIGNAL} }} }} }}"
    found = Client.from_environment().ask(document, {"agent": agent})
    rows = [
        [each["name"], _asks(each["definition"]), _how(each), *_counts(each)] for each in found["signals"]
    ]
    show(
        found,
        table(
            ["Signal", "Asks", "Counted", ">Yes", ">No", ">No verdict"],
            rows,
            empty="There are none yet. See `duetmachines signals add`.",
        ),
    )


@signals.command("preview")
@agent_option
@click.argument("name", required=False)
@question_option
@_list_options("where", CONDITIONS)
@most_option
@click.option("--dry-run", "preview", is_flag=True, help="Show what would be reserved, and start nothing.")
@wait_option
@json_option
def preview_signal(
    agent: str, name: str | None, most: int | None, preview: bool, wait: bool, **signal: Any
) -> int:
    """Try a signal on the newest 20 ended conversations: the saved one of that NAME, or what the flags say."""
    if not (name or any(signal.values())):
        raise click.UsageError("Name a signal, or describe one with --question or another flag.")
    which = (
        {"unsavedSignal": signal | {"name": name or "New signal"}}
        if any(signal.values())
        else {"signal": name}
    )
    return grade(agent, {"purpose": "PREVIEW", "most": most} | which, preview=preview, wait=wait)


@signals.command()
@agent_option
@click.argument("name")
@question_option
@_list_options("where", CONDITIONS)
@json_option
def add(agent: str, **signal: Any) -> None:
    """Save a signal, or replace the one of its name. It is a yes where all that the flags say holds."""
    saved = _change(
        "saveSignal", {"signal": "JSON!"}, {"agent": agent, "signal": signal}, f"... on Signal {{ {SIGNAL} }}"
    )
    show(saved, f"Saved {saved['name']}.", _when_it_runs(saved, "signals", saved["name"], agent))


@signals.command("backfill")
@agent_option
@click.argument("name")
@most_option
@preview_option
@yes_flag
@wait_option
@json_option
def backfill_signal(agent: str, name: str, most: int | None, **how: bool) -> int:
    """Ask a signal of the ended conversations that it has no answer for."""
    return grade(agent, {"purpose": "BACKFILL", "signal": name, "most": most}, **how)


@signals.command("remove")
@agent_option
@click.argument("name")
@json_option
def remove_signal(**variables: Any) -> None:
    """Remove a signal."""
    _remove("removeSignal", variables)
