#!/usr/bin/env python3
"""Duet's deploy gate: replay an agent's tests on one configuration, and say whether it may ship.

    DUET_URL=... DUET_API_KEY=... python3 duetmachines.py run --agent AGENT [--variant UID]

It prints one JSON object. It exits 0 when the tests passed, 1 when one failed or broke, and 3 on an error or
a timeout, or when no test reached its point.

    python3 duetmachines.py check --agent AGENT --model NAME [--decisive]

This gates on a model check instead. It exits 0 for pass, 1 for regressed, 4 for inconclusive and 3 on an error.

This file is meant to be copied alone into a pipeline, so it uses only the standard library of Python 3.8.
The other commands borrow its client.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import re
import signal
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, NoReturn, Sequence
from urllib.parse import urlsplit
from xml.etree import ElementTree

EXIT_FAILED = 1
EXIT_ERROR = 3
VERDICT_EXITS = {"PASS": 0, "REGRESSED": 1, "INCONCLUSIVE": 4}

DEFAULT_PORT = 8700
REQUEST_SECONDS = 90
DEFAULT_TIMEOUT_SECONDS = 1800
CANCEL_SECONDS = 5
SLOWEST_POLL_SECONDS = 2
TOLD_EVERY_SECONDS = 10

REFUSAL = "... on Refusal { code message remedy problems { field message line } shortfall { needed left } }"
PAGE_INFO = "pageInfo { hasNextPage endCursor }"
LIVE_INTERVAL = "decisive { marginPoints budget interval { low difference high } }"
ENDINGS = {"passed": "passed", "failed": "failed", "not_reached": "notReached", "broke": "broke"}

# What a terminal would obey instead of showing, and what XML cannot hold.
UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def showable(text: str) -> str:
    return UNSHOWABLE.sub("\ufffd", text.replace("\r\n", "\n"))


class Failure(Exception):
    """An error for the person at the terminal: a stable code, what happened, and what to do."""

    def __init__(self, code: str, message: str, remedy: str, **details: Any) -> None:
        super().__init__(message)
        self.code, self.message, self.remedy = code, message, remedy
        self.details = {name: value for name, value in details.items() if value}

    @property
    def may_pass(self) -> bool:
        """Whether the same request might work a little later."""
        return self.code in {"UNREACHABLE", "INTERNAL", "RATE_LIMITED"}

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "remedy": self.remedy, **self.details}

    def __str__(self) -> str:
        problems = [f"  {describe_problem(problem)}" for problem in self.details.get("problems", ())]
        return showable("\n".join([f"Error: {self.message}", *problems, self.remedy]))


class Unreachable(Failure):
    """The server may answer if it is asked again."""

    def __init__(self, url: str, cause: object) -> None:
        remedy = "Start it with `duetmachines up`, or check DUET_URL."
        super().__init__("UNREACHABLE", f"Duet did not answer at {url} ({cause}).", remedy)


def describe_problem(problem: dict[str, Any]) -> str:
    line = f"line {problem['line']}" if problem["line"] else ""
    return ": ".join(part for part in (line, problem["field"], problem["message"]) if part)


def default_data_folder() -> Path:
    if os.environ.get("DUET_DATA_DIR"):
        return Path(os.environ["DUET_DATA_DIR"]).expanduser()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        return Path("/var/lib/duetmachines")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "duetmachines"


def stored_credentials(folder: Path) -> tuple[str, str] | None:
    """The URL and key that `up` left in a data folder."""
    try:
        stored = json.loads((folder / "credentials.json").read_bytes())
        return str(stored["url"]), str(stored["api_key"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to wherever it points."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


class Client:
    def __init__(self, url: str, api_key: str) -> None:
        self.url, self.api_key = url.rstrip("/"), api_key
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", self.url, re.ASCII):
            raise Failure("INVALID_INPUT", "DUET_URL is not a URL.", "Write it as https://duet.example.com.")
        if not (api_key.isascii() and api_key.isprintable()):
            raise Failure("INVALID_INPUT", "DUET_API_KEY is not an API key.", "Copy the key again.")
        # A proxy named in the environment could not reach this machine's own ports.
        self.is_local = urlsplit(self.url).hostname in {"127.0.0.1", "localhost", "::1"}
        proxies = urllib.request.ProxyHandler({} if self.is_local else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    @classmethod
    def from_environment(cls) -> Client:
        url, key = (os.environ.get(name, "").strip() for name in ("DUET_URL", "DUET_API_KEY"))
        folder = default_data_folder()
        stored_url, stored_key = stored_credentials(folder) or (f"http://127.0.0.1:{DEFAULT_PORT}", "")
        # The stored key goes only to the server that it was stored for.
        # An empty key is a secret that failed to load, and no reason to act as the operator.
        if "DUET_API_KEY" not in os.environ and url.rstrip("/") in {"", stored_url}:
            key = stored_key
        if not key:
            raise Failure(
                "UNAUTHENTICATED",
                "DUET_API_KEY is empty."
                if "DUET_API_KEY" in os.environ
                else f"DUET_API_KEY is not set, and {folder} has no credentials for this server.",
                "Start a server with `duetmachines up`, or set DUET_URL and DUET_API_KEY.",
            )
        return cls(url or stored_url, key)

    def ask(
        self, document: str, variables: dict[str, Any] | None = None, seconds: float = REQUEST_SECONDS
    ) -> Any:
        """The value of the document's one root field. A refusal is raised, in whichever form it comes."""
        try:
            body = json.dumps(
                {"query": document, "variables": variables or {}}, ensure_ascii=False, allow_nan=False
            )
        except ValueError:
            raise Failure(
                "INVALID_INPUT", "A number is infinite, or is not a number.", "Give a plain one."
            ) from None
        headers = {
            "Authorization": f"Bearer {self.api_key}",
            "Content-Type": "application/json",
            "User-Agent": "duetmachines",
        }
        request = urllib.request.Request(f"{self.url}/graphql", body.encode(errors="replace"), headers)
        try:
            try:
                response = self._opener.open(request, timeout=seconds)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                status, received = response.getcode(), response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(self.url, getattr(error, "reason", error)) from None
        with suppress(ValueError):
            answer = json.loads(received)
            if isinstance(answer, dict) and ("data" in answer or _has_our_errors(answer)):
                return unwrap(answer)
        if status >= 500 or status == 429:
            raise Unreachable(self.url, f"HTTP {status}")
        raise Failure(
            "NOT_DUET",
            f"{self.url} answered HTTP {status}, and not as Duet does.",
            "Set DUET_URL to the server's own address, without /graphql. Redirects are not followed.",
        )

    def each(self, document: str, variables: dict[str, Any] | None = None, *path: str | int) -> Iterator[Any]:
        """Every node of a connection that takes `$after`. `path` leads to it from the root field."""
        after = None
        while True:
            connection = self.ask(document, {**(variables or {}), "after": after})
            for name in path:
                connection = connection[name]
            yield from connection["nodes"]
            if not connection["pageInfo"]["hasNextPage"]:
                return
            after = connection["pageInfo"]["endCursor"]


def _has_our_errors(answer: dict[str, Any]) -> bool:
    """A request that was refused before it was read has no `data`."""
    try:
        return "remedy" in answer["errors"][0]["extensions"]
    except (LookupError, TypeError):
        return False


def unwrap(answer: dict[str, Any]) -> Any:
    for error in answer.get("errors") or ():
        extensions = error.get("extensions") or {}
        remedy = extensions.get(
            "remedy", "Check the values, and that the server is not older than this command."
        )
        raise Failure(extensions.get("code", "INVALID_INPUT"), error["message"], remedy)
    (value,) = answer["data"].values()
    if isinstance(value, dict) and "remedy" in value:
        raise Failure(**value)
    return value


def interrupt_on_signals() -> None:
    """The first signal to stop unwinds the program, and later ones cannot cut its clean-up short."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a hang-up is meant to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> NoReturn:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)


@contextmanager
def signals_held() -> Iterator[None]:
    """For starting a run. Stopping before its uid is known would leave it going, with nobody to cancel it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


START = f"""mutation($agent: String!, $configurations: [ID!]) {{
  startComparison(agent: $agent, configurations: $configurations) {{
    ... on Comparison {{ uid resultsUrl agent {{ name }} }} {REFUSAL} }} }}"""
STATE = "query($uid: ID!) { comparison(uid: $uid) { status error endedAt } }"
RESULTS = f"""query($uid: ID!, $after: String) {{ comparison(uid: $uid) {{ tests(first: 200, after: $after) {{
  nodes {{ name sides {{ reason tally {{ passed failed notReached broke }} }} }} {PAGE_INFO} }} }} }}"""
CANCEL = "mutation($uid: ID!) { cancelComparison(uid: $uid) { __typename } }"


class Waiter:
    """Starts a run and waits for its end. One that is given up is cancelled, since nobody will read its results."""

    def __init__(self, client: Client, timeout: float, state: str, cancel: str) -> None:
        self._client, self._timeout, self._state, self._cancel = client, timeout, state, cancel
        self._deadline = time.monotonic() + timeout
        self.started: dict[str, Any] = {}

    def finish(self, start: str, variables: dict[str, Any]) -> dict[str, str]:
        """The variables that name the finished run."""
        try:
            with signals_held():
                self.started = self._client.ask(start, variables)
            state = self._wait()
        except BaseException:
            if self.started:
                with suppress(Failure):
                    self._client.ask(self._cancel, self._named, CANCEL_SECONDS)
            raise
        if state["status"] != "FINISHED":
            raise Failure(state["status"], state["error"] or "The run was cancelled.", "Run the gate again.")
        return self._named

    @property
    def _named(self) -> dict[str, str]:
        return {"uid": self.started["uid"]}

    def _wait(self) -> Any:
        pause, trouble, told_at = 0.1, "", time.monotonic()
        while (left := self._deadline - time.monotonic()) > 0:
            try:
                state = self._client.ask(self._state, self._named, min(left, REQUEST_SECONDS))
                if state["endedAt"]:
                    return state
                if state.get("decisive") and time.monotonic() - told_at >= TOLD_EVERY_SECONDS:
                    told_at = time.monotonic()
                    done = f"{state['progress']['done']:,} of at most {state['decisive']['budget']:,} replays"
                    print(f"{done}; {describe_interval(state['decisive'])}", file=sys.stderr)
                trouble = ""
            except Failure as failure:
                # The run outlives a restart of the server or its database, and so can we.
                if not failure.may_pass:
                    raise
                trouble = f" {failure.message}"
            time.sleep(max(0, min(pause, self._deadline - time.monotonic())))
            pause = min(pause * 1.3, SLOWEST_POLL_SECONDS)
        message = f"The tests did not finish in {self._timeout:g} s.{trouble}"
        raise Failure("TIMEOUT", message, "Raise --timeout, or the provider's concurrency.")


def describe_interval(decisive: dict[str, Any]) -> str:
    if not decisive["interval"]:
        return "first round"
    return "{low:+.1f} to {high:+.1f} points, and a pass needs more than -{0:g}".format(
        decisive["marginPoints"], **decisive["interval"]
    )


class Gate:
    """One run of the gate. What it has learnt stays here, so that it can be reported after an error too."""

    def __init__(self) -> None:
        self.agent_name = "Duet"
        self.results_url: str | None = None
        self.tests: list[tuple[str, str, str]] = []
        """Each test's name, ending and reason."""
        self.failure: Failure | None = None

    def run(self, client: Client, agent: str, variant: str | None, timeout: float) -> None:
        # An empty --variant, from an unset variable, must be refused and not taken to mean live.
        variables = {"agent": agent, "configurations": None if variant is None else [variant]}
        waiter = Waiter(client, timeout, STATE, CANCEL)
        try:
            named = waiter.finish(START, variables)
        finally:
            if waiter.started:
                self.agent_name, self.results_url = (
                    waiter.started["agent"]["name"],
                    waiter.started["resultsUrl"],
                )
        for test in client.each(RESULTS, named, "tests"):
            (side,) = test["sides"]
            (ending,) = (name for name, field in ENDINGS.items() if side["tally"][field])
            self.tests.append((test["name"], ending, side["reason"] or ""))
        if self.count("not_reached") == len(self.tests):
            raise Failure(
                "NO_TEST_REACHES_ITS_POINT",
                "No test reached the point it checks, so nothing was proved.",
                "Read the replays, and correct the agent or the tests' `when`.",
            )

    def count(self, ending: str) -> int:
        return sum(ended == ending for _, ended, _ in self.tests)

    @property
    def status(self) -> str:
        if self.failure:
            return "timeout" if self.failure.code == "TIMEOUT" else "error"
        return "failed" if self.count("failed") or self.count("broke") else "passed"

    def as_json(self) -> dict[str, Any]:
        counts = {ending: self.count(ending) for ending in ENDINGS}
        error = {"error": self.failure.as_json()} if self.failure else {}
        return {"status": self.status, **counts, "results_url": self.results_url, **error}

    def as_junit(self) -> bytes:
        tags = {"failed": "failure", "broke": "error", "not_reached": "skipped"}
        cases = list(self.tests)
        if self.failure:
            # Without a case of its own, a report of an error would read as all green.
            cases.append(("The deploy gate", "broke", f"{self.failure.message} {self.failure.remedy}"))
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            root, "testsuite", name=showable(self.agent_name), tests=str(len(cases))
        )
        for attribute, counted in (("failures", "failed"), ("errors", "broke"), ("skipped", "not_reached")):
            suite.set(attribute, str(sum(ending == counted for _, ending, _ in cases)))
        for name, ending, reason in cases:
            case = ElementTree.SubElement(
                suite, "testcase", classname=suite.attrib["name"], name=showable(name)
            )
            if ending in tags:
                ElementTree.SubElement(case, tags[ending], message=showable(reason)).text = self.results_url
        document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
        return document


STARTED_CHECK = f"{{ ... on Check {{ uid }} {REFUSAL} }}"
START_CHECK = f"""mutation($agent: String!, $model: String, $variant: ID, $terms: DecisiveInput) {{
  startCheck(agent: $agent, model: $model, configuration: $variant, decisive: $terms) {STARTED_CHECK} }}"""
CONTINUE_CHECK = f"""mutation($uid: ID!, $marginPoints: Float, $budget: Int) {{
  continueCheck(uid: $uid, marginPoints: $marginPoints, budget: $budget) {STARTED_CHECK} }}"""
CHECK_STATE = (
    f"query($uid: ID!) {{ check(uid: $uid) {{ status error endedAt progress {{ done }} {LIVE_INTERVAL} }} }}"
)
CHECK_RESULT = (
    f"query($uid: ID!) {{ check(uid: $uid) {{ uid verdict reasons progress {{ done }} {LIVE_INTERVAL} }} }}"
)
CHECK_TESTS = f"""query($uid: ID!, $after: String) {{ check(uid: $uid) {{ tests(first: 200, after: $after) {{
  nodes {{ name p live {{ tally {{ passed reached }} }} candidate {{ tally {{ passed reached }} }} }}
  {PAGE_INFO} }} }} }}"""
CANCEL_CHECK = "mutation($uid: ID!) { cancelCheck(uid: $uid) { __typename } }"


def _check(options: argparse.Namespace) -> int:
    client, terms = Client.from_environment(), {"marginPoints": options.margin, "budget": options.budget}
    waiter = Waiter(client, options.timeout, CHECK_STATE, CANCEL_CHECK)
    if options.continues is None:
        candidate = {"agent": options.agent, "model": options.model, "variant": options.variant}
        named = waiter.finish(START_CHECK, {**candidate, "terms": terms if options.decisive else None})
    else:
        named = waiter.finish(CONTINUE_CHECK, {"uid": options.continues, **terms})
    check = client.ask(CHECK_RESULT, named)
    decisive = check["decisive"]
    if decisive:
        decisive["margin_points"] = decisive.pop("marginPoints")
    tests = [
        {**test, "live": test["live"]["tally"], "candidate": test["candidate"]["tally"]}
        for test in client.each(CHECK_TESTS, named, "tests")
    ]
    result = {"verdict": check["verdict"].lower(), "uid": check["uid"], "replays": check["progress"]["done"]}
    print(showable("\n".join(check["reasons"])), file=sys.stderr)
    print(json.dumps({**result, "reasons": check["reasons"], "decisive": decisive, "tests": tests}))
    return VERDICT_EXITS[check["verdict"]]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit 2, which is not one of the gate's codes."""
        raise Failure("INVALID_INPUT", f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")


def _parse(arguments: Sequence[str], program: str) -> argparse.Namespace:
    parser = _Parser(prog=program, description="Duet's deploy gate. It reads DUET_URL and DUET_API_KEY.")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="replay an agent's tests once",
        description="Replay an agent's tests once, on one configuration, and print the counts as JSON.",
        epilog="Exits 0 if they passed, 1 if one failed or broke, and 3 on an error or a timeout.",
    )
    run.add_argument("--agent", required=True, help="the agent's uid or name")
    run.add_argument("--junit", type=Path, metavar="FILE", help="also write a JUnit XML report")
    check = commands.add_parser(
        "check",
        help="check a candidate against live",
        description="Replay an agent's tests on live and on a candidate, and print the verdict as JSON.",
        epilog="Exits 0 for pass, 1 for regressed, 4 for inconclusive, and 3 on an error or a timeout.",
    )
    subject = check.add_mutually_exclusive_group(required=True)
    subject.add_argument("--agent", help="the agent's uid or name")
    subject.add_argument("--continue", dest="continues", metavar="UID", help="settle this inconclusive check")
    check.add_argument("--model", help="the candidate, by its name in the catalog")
    check.add_argument(
        "--decisive", action="store_true", help="replay in rounds until the verdict is settled"
    )
    check.add_argument(
        "--margin", type=float, metavar="POINTS", help="the fall that a decisive pass rules out"
    )
    check.add_argument("--budget", type=int, metavar="REPLAYS", help="the most that a decisive check replays")
    for command in (run, check):
        command.add_argument(
            "--variant", metavar="UID", help="a configuration to replay instead of the live one"
        )
        command.add_argument(
            "--timeout",
            type=float,
            default=DEFAULT_TIMEOUT_SECONDS,
            metavar="SECONDS",
            help="cancel the run after this long (default: %(default)s)",
        )
        command.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if not options.timeout > 0:
        commands.choices[options.command].error("the timeout must be more than 0 seconds")
    if options.command == "check":
        if options.continues is not None and (options.model, options.variant) != (None, None):
            check.error("--continue keeps the check's own candidate")
        if (
            options.continues is None
            and not options.decisive
            and (options.margin, options.budget) != (None, None)
        ):
            check.error("--margin and --budget go with --decisive")
    return options


def _write_report(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror}."
        raise Failure("INVALID_INPUT", message, "Give --junit another path.") from None


def _as_failure(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Failure("INTERRUPTED", "The gate was interrupted.", "Run it again.")
    # Python's own exit code for this is 1, which would read as a failed test.
    return Failure("INTERNAL", f"The gate went wrong: {error!r}.", "Check DUET_URL, and try again.")


def main(arguments: Sequence[str], program: str = "duetmachines.py") -> int:
    interrupt_on_signals()
    if list(arguments[:1]) != ["check"]:
        return _run(arguments, program)
    try:
        return _check(_parse(arguments, program))
    except (Exception, KeyboardInterrupt) as error:
        failure = _as_failure(error)
    print(failure, file=sys.stderr)
    print(json.dumps({"verdict": None, "error": failure.as_json()}))
    return EXIT_ERROR


def _run(arguments: Sequence[str], program: str) -> int:
    gate, report = Gate(), None
    try:
        options = _parse(arguments, program)
        if options.junit:
            # Before anything is spent, and so that a killed gate leaves no earlier run's report behind.
            _write_report(options.junit, b"")
            report = options.junit
        gate.run(Client.from_environment(), options.agent, options.variant, options.timeout)
    except (Exception, KeyboardInterrupt) as error:
        gate.failure = _as_failure(error)
    if report:
        try:
            _write_report(report, gate.as_junit())
        except Failure as failure:
            gate.failure = failure

    for name, ending, reason in gate.tests:
        if ending != "passed":
            print(showable(f"{ending}: {name}: {reason}"), file=sys.stderr)
    if gate.failure:
        print(gate.failure, file=sys.stderr)
    print(json.dumps(gate.as_json()))
    return {"passed": 0, "failed": EXIT_FAILED}.get(gate.status, EXIT_ERROR)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
