"""`import`."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO, Any

import click
import msgspec

from ...core.conversations.files import read_file
from ...core.conversations.protocols import FileFormat, ReadOptions
from ...core.conversations.values import Fragment, Item, Kind, Rejected, Snapshot
from ...core.kit.clock import utc_now
from ...core.kit.memory import collect_less_often
from ...core.kit.reading import Unreadable
from ...core.kit.text import count, name_problem
from ...plugins.manager import load_importers
from ..duetmachines import EXIT_ERROR, Client, Failure
from ..importing.sending import Sender
from ..importing.survey import Findings, Survey
from ..options import F, create_option, json_option, tools_option
from ..output import remark, show
from ..progress import progress_display
from .agents import agent_uid_of

MOST_REJECTIONS_TOLD = 100
PURPOSES = {"spend": "For spend", "adoption": "For adoption", "tests": "For tests"}


@dataclass
class _Rejections:
    total: int = 0
    unreadable_files: int = 0
    told: list[dict[str, str]] = field(default_factory=list)

    def add(self, file: str, position: str, cause: str) -> None:
        self.total += 1
        if len(self.told) < MOST_REJECTIONS_TOLD:
            self.told.append({"file": file, "position": position, "cause": cause})
            remark(f"Rejected {', '.join(filter(None, (file, position)))}: {cause}.")


def _read_outcome_fields(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    return {each.partition("=")[0]: each.rpartition("=")[2] for each in given}


def _check_model(_: click.Context, __: click.Parameter, model: str | None) -> str | None:
    if model is not None and (problem := name_problem(model)):
        raise click.UsageError(f"The name given for --model {problem}.")
    return model


_READING = [
    click.argument(
        "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
    ),
    click.option(
        "--format",
        "format_name",
        metavar="NAME",
        help="Read the files as this format, without recognising it.",
    ),
    click.option("--messages-field", metavar="FIELD", help="Where a log has its messages."),
    click.option(
        "--id-field",
        "id_fields",
        metavar="FIELD",
        multiple=True,
        help="What identifies a conversation. Several are joined.",
    ),
    click.option("--time-field", metavar="FIELD", help="When a conversation began."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 03/11/2026."
    ),
    click.option(
        "--outcome-field",
        "outcome_fields",
        metavar="[NAME=]FIELD",
        multiple=True,
        callback=_read_outcome_fields,
        help="A field that holds an outcome. May be repeated.",
    ),
    click.option("--model", callback=_check_model, help="The model, for calls that name none."),
    tools_option,
]


def reading_options(command: F) -> F:
    """What `import_files` takes."""
    for option in reversed(_READING):
        command = option(command)
    return command


@dataclass(frozen=True)
class Report:
    result: dict[str, Any]
    lines: list[str]
    failure: Failure | None

    def require_success(self) -> list[str]:
        if self.failure:
            raise self.failure
        return self.lines


@click.command("import")
@click.option("--agent", help="The agent's uid or name.")
@create_option
@click.option("--dry-run", is_flag=True, help="Say what the files hold and lack. It needs no server.")
@reading_options
@json_option
def import_(agent: str | None, create: bool, dry_run: bool, **reading: Any) -> int:
    """Import production conversations from exported traces or message logs. The format is recognised.

    Bad records are rejected one by one, and the rest are stored. Importing a file again changes nothing.
    """
    if not (agent or dry_run):
        raise click.UsageError("Give --agent, or --dry-run.")
    sender = None
    if agent and not dry_run:
        client = Client.from_environment()
        sender = Sender(client, agent_uid_of(client, agent, create))
    report = import_files(sender, **reading)
    if report.failure:
        report.result["error"] = report.failure.as_json()
        remark(str(report.failure))
    show(report.result, *report.lines)
    return EXIT_ERROR if report.failure else 0


def import_files(
    sender: Sender | None,
    files: Sequence[str],
    format_name: str | None,
    date_order: str | None,
    model: str | None,
    tools: list[dict[str, Any]] | None,
    **fields: Any,
) -> Report:
    """Without a sender, it is a dry run."""
    options = ReadOptions(day_first=date_order == "dmy" if date_order else None, **fields)
    collect_less_often()
    survey, rejections = Survey(utc_now()), _Rejections()
    for source, item in _read_files(files, _formats(format_name), options, rejections):
        _supply(item, model, tools)
        encoded = msgspec.json.encode(item)
        survey.add(source, item, encoded)
        if sender:
            sender.add(source, item, encoded)
    if sender:
        sender.finish()
        for rejection in sender.rejected:
            rejections.add("", **rejection)
    return _report(survey.finish(with_prices=sender is None), rejections, sender)


def _formats(name: str | None) -> Sequence[FileFormat]:
    formats = load_importers().file_formats
    if name is None:
        return formats
    for each in formats:
        if each.name == name:
            return [FileFormat(each.name, lambda *_: True, each.read, each.unpack)]
    raise click.UsageError(
        f"There is no format {name!r}. Choose from {', '.join(each.name for each in formats)}."
    )


def _read_files(
    names: Sequence[str], formats: Sequence[FileFormat], options: ReadOptions, rejections: _Rejections
) -> Iterator[tuple[str, Item]]:
    with progress_display("Importing", in_percent=True) as display:
        for number, name in enumerate(names):
            with ExitStack() as stack:
                file = _seekable(stack, stack.enter_context(click.open_file(name, "rb")))
                size = max(1, file.seek(0, 2))
                file.seek(0)
                try:
                    for index, (source, item) in enumerate(read_file(file, formats, options)):
                        if isinstance(item, Rejected):
                            rejections.add(name, item.position, item.cause)
                        else:
                            yield source, item
                        if index % 100 == 0:
                            display(int(100 * (number + file.tell() / size) / len(names)), 100)
                except Unreadable as error:
                    rejections.unreadable_files += 1
                    rejections.add(name, "", str(error))


def _seekable(stack: ExitStack, file: IO[bytes]) -> IO[bytes]:
    """Recognising a format takes a second look at the start, which a pipe cannot give."""
    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _supply(item: Item, model: str | None, tools: list[dict[str, Any]] | None) -> None:
    if isinstance(item, Fragment):
        if item.kind is Kind.MODEL:
            item.requested_model, item.tools = (
                item.requested_model or item.model or model,
                item.tools or tools,
            )
    elif (model or tools) and (item.turns or item.calls):
        item.snapshots = item.snapshots or [Snapshot()]
        for snapshot in item.snapshots:
            snapshot.model, snapshot.tools = snapshot.model or model, snapshot.tools or tools


def _report(findings: Findings, rejections: _Rejections, sender: Sender | None) -> Report:
    counts = findings.counts
    result = {**counts, "rejected": rejections.total, "rejections": rejections.told, "lacks": findings.lacks}
    held = (
        f"{count(counts['conversations'], 'conversation')} with {count(counts['turns'], 'turn')} "
        f"and {count(counts['model_calls'], 'model call')}"
    )
    if sender is None:
        lines = [f"Found {held}. Nothing was stored."]
    else:
        result["changed"] = sender.changed > 0
        lines = [f"Imported {held}." if sender.changed else f"Read {held}. Nothing was new."]
    if counts["input_tokens"]:
        lines.append(
            f"Tokens: {counts['input_tokens']:,} in, of which {counts['cached_tokens']:,} cached, "
            f"and {counts['output_tokens']:,} out."
        )
    if rejections.total:
        lines.append(
            f"Rejected: {rejections.total:,}"
            + (
                f", of which the first {len(rejections.told)} are listed."
                if rejections.total > len(rejections.told)
                else "."
            )
        )
    for purpose, lacks in findings.lacks.items() if counts["conversations"] else ():
        if lacks or sender is None:
            lines += [
                f"{PURPOSES[purpose]}:" + ("" if lacks else " nothing is missing."),
                *(f"  {lack}" for lack in lacks),
            ]
    failure = None
    if rejections.unreadable_files or (rejections.total and not counts["conversations"]):
        what = (
            f"{count(rejections.unreadable_files, 'file')} could not be read."
            if rejections.unreadable_files
            else "Every record was rejected."
        )
        failure = Failure("INVALID_INPUT", what, "Correct what is listed above, and import again.")
    return Report(result, lines, failure)
