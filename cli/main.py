"""The `duetmachines` command. A subcommand's module is imported only when it runs, to keep starting quick."""

import json
import sys
from importlib import import_module
from keyword import iskeyword
from typing import NoReturn

import click

# Each command's module under `commands`, and its line in the help.
COMMANDS = {
    "demo": ("demo", "Start a server with a sample agent, and check it."),
    "up": ("up", "Run the server, its workers and its stores."),
    "try": ("trying", "Take a file of traces to a verdict on a cheaper model."),
    "models": ("catalog", "Manage the catalog of models."),
    "providers": ("catalog", "Manage where models are served."),
    "apply": ("agents", "Create or update an agent from its file."),
    "export": ("building", "Write an agent's file, with its tests."),
    "agents": ("agents", "Manage agents and list their configurations."),
    "import": ("imports", "Import production conversations from files."),
    "connections": ("connections", "Fetch conversations from another service."),
    "conversations": ("conversations", "Search, read and delete conversations."),
    "outcomes": ("outcomes", "Declare outcomes, and map feedback and scores to them."),
    "privacy": ("privacy", "Set what is redacted, and how long text is kept."),
    "spend": ("spend", "Show what traffic cost, and what would be cheaper."),
    "adopt": ("adoption", "Make a configuration from an agent's traffic."),
    "judging": ("findings", "See what is judged and what waits, and judge history."),
    "findings": ("findings", "Read, reproduce, fix or dismiss what the judge found."),
    "graders": ("graders", "Draft, align and publish your own standard."),
    "review": ("review", "Label conversations, one after another."),
    "label": ("review", "Label one conversation."),
    "signals": ("graders", "Count the conversations that something is true of."),
    "tests": ("building", "Build tests from traffic, and see what they cover."),
    "stress": ("building", "Play generated hard cases against an agent."),
    "jobs": ("jobs", "Show or cancel a build, a stress test or a backfill."),
    "check": ("checks", "Find out whether an agent can switch to a model."),
    "checks": ("checks", "Show, settle, mend, cancel or apply a check."),
    "fixes": ("fixes", "Show, cancel or apply a fix proof."),
    "releases": ("releases", "Check agents on new models, and see shutdowns."),
    "run": ("gate", "Gate a deploy on an agent's tests."),
    "compare": ("comparisons", "Replay an agent's tests on several configurations."),
    "comparisons": ("comparisons", "Show or cancel a comparison."),
    "replays": ("replays", "Read replays and their transcripts."),
    "dataset": ("datasets", "Build and export training examples from conversations."),
    "training": ("training", "Train a cheap model, verify it, and check it against live."),
    "trainers": ("trainers", "List trainers, and enable one."),
    "gateway": ("gateway", "Put Duet in front of an agent's model, and see its requests."),
    "rollout": ("rollout", "Move traffic to a candidate, stage by stage, behind gates."),
    "switches": ("switches", "Switch live, see past switches, and guard their outcomes."),
    "savings": ("savings", "Show what switches have saved, by month."),
    "alerts": ("alerts", "Read alerts, and choose those that you get by email."),
    "channels": ("alerts", "Send alerts to Slack, Teams, a webhook or email."),
    "usage": ("plans", "Show what the month has used of the plan."),
    "plans": ("plans", "Show the plan, ask for another, or put one in force."),
    "billing": ("billing", "Show what is due for the operator's models this month."),
    "statements": ("billing", "List, download and verify closed months' statements."),
    "workspaces": ("workspaces", "List and create workspaces."),
    "members": ("workspaces", "Manage members and their roles."),
    "keys": ("workspaces", "Manage API keys."),
    "sign-in": ("workspaces", "Print a link that signs a browser in."),
    "audit": ("workspaces", "Show the audit log."),
    "serve": ("serve", "Run one role by itself, on your own PostgreSQL and Redis."),
    "setup": ("operating", "Make the operator's workspace and key on those stores."),
    "doctor": ("operating", "Look over the stores, the roles and the queues."),
    "migrate": ("operating", "Bring the database up to this release."),
    "backup": ("operating", "Write the database to a file."),
    "restore": ("operating", "Fill an empty database from a backup."),
    "rotate-key": ("operating", "Seal every stored secret with a new key."),
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f".commands.{COMMANDS[cmd_name][0]}", __package__)
        command: click.Command = getattr(module, cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="duet-machines")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object. Every command takes this too.")
@click.pass_context
def duetmachines(context: click.Context, as_json: bool) -> None:
    """Move an LLM agent to a cheaper model, and prove that nothing broke.

    Commands reach the server at DUET_URL with DUET_API_KEY. Without those, they use the credentials that `up`
    left in the data folder. An error exits 3.
    """
    context.meta["json"] = as_json


def main() -> NoReturn:
    try:
        sys.exit(duetmachines.main(prog_name="duetmachines", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
        sys.exit(0)
    except Exception as error:
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    """Every error exits 3, since 1 is a verdict."""
    from .duetmachines import EXIT_ERROR, Failure
    from .output import remark

    if isinstance(error, Failure):
        failure = error
    elif isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "duetmachines"
        failure = Failure("INVALID_INPUT", error.format_message(), f"See `{command} --help`.")
    elif isinstance(error, click.Abort):
        failure = Failure("INTERRUPTED", "Interrupted.", "Run the command again.")
    elif isinstance(error, OSError):
        failure = Failure("SYSTEM", f"{error}.", "Correct that, and run the command again.")
    else:
        sys.excepthook(type(error), error, error.__traceback__)
        failure = Failure("INTERNAL", "The command went wrong.", "Please report the traceback above.")
    remark(str(failure))
    if "--json" in sys.argv:
        click.echo(json.dumps({"error": failure.as_json()}))
    sys.exit(EXIT_ERROR)
