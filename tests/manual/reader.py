"""Someone who takes a page's steps in order, and fills in only what the page leaves open."""

import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml
from manual.unrun import steps_to_run

from duet_machines.cli.duetmachines import unwrap
from duet_machines.cli.main import main
from duet_machines.core.catalog.known import KNOWN_PROVIDERS
from support.product import COMMAND

UID = re.compile(r"\b([a-z]{3})_[0-9a-f]{20}\b")


class Keyboard(io.StringIO):
    def isatty(self):
        return True


class Reader:
    """It works in the current folder and the process's environment, which the test must put back."""

    def __init__(self, page, team, provider):
        self.team, self.provider = team, provider
        self.steps = steps_to_run(page)
        self.fillings = {
            "--provider openai": f"--base-url {provider.url} --api-key-env OPENAI_API_KEY",
            "https://api.openai.com/v1": provider.url,
            "http://localhost:8000/v1": provider.url,
            "https://agent.example.com/v1": provider.url,
            "https://models.example.com/v1": provider.url,
            "https://api.helpdesk.example": provider.url,
            "https://duet.example.com": team.url,
            "http://127.0.0.1:8700": team.url,
            "duet_key_…": team.key,
            "sk-…": "sk-for-the-fake",
        }
        """What to write in place of the page's words."""
        self.uids = {}
        """The latest that was printed of each kind, which is what `chk_…` stands for."""
        self.names = {}
        """The globals of the page's Python."""

    def until(self, start):
        """Take the steps before the next one that starts so."""
        while not self.steps[0].text.startswith(start):
            self.step()

    def through(self, start, **how):
        self.until(start)
        return self.step(**how)

    def finish(self):
        while self.steps:
            self.step()

    def step(self, **how):
        step = self.steps.pop(0)
        take = {"sh": self._shell, "graphql": self._graphql, "python": self._python, "yaml": self._agent_file}
        print(f"{step}: {step.text}")
        return take[step.language](self._filled(step.text), **how)

    def _filled(self, text):
        for written, meant in self.fillings.items():
            text = text.replace(written, meant)
        text = re.sub(r"\b([a-z]{3})_…", lambda found: self.uids[found[1]], text)
        # Whatever a page comes to say, nothing may be sent off this machine.
        assert set(re.findall(r"https?://([\w.-]+)", text)) <= {"127.0.0.1"}, "point it at a fake"
        assert "connections add" not in text or "--url" in text, "point it at a fake"
        named = set(re.findall(r"(?:--provider|providers set)[ =](\w+)", text))
        assert named.isdisjoint(each.name for each in KNOWN_PROVIDERS), "point it at a fake"
        return text

    def _note(self, printed):
        print(printed)
        self.uids |= {found[1]: found[0] for found in UID.finditer(printed)}
        return printed

    def _shell(self, text, **how):
        program, *arguments = map(os.path.expandvars, shlex.split(text, comments=True))
        if program == "export":
            return os.environ.update(each.split("=", 1) for each in arguments)
        if arguments[:2] == ["rollout", "watch"]:
            return self._watch(arguments)
        if program == "duetmachines":
            return self.command(*arguments, **how)
        assert program in {"curl", "jq", "python3"}, "run it here, or say in NOT_RUN why it cannot be"
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", text], capture_output=True, text=True, timeout=180
        )
        assert done.returncode == how.get("exits", 0), done.stdout + done.stderr
        answer = json.loads(self._note(done.stdout))
        assert "error" not in answer
        return unwrap(answer) if "/graphql" in text else answer

    def command(self, *arguments, exits=0, typed="y\n"):
        """In this process, which saves a start of Python. It gives what was printed on standard output."""
        printed, remarks = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        try:
            with (
                patch.multiple(sys, argv=["duetmachines", *arguments], stdin=Keyboard(typed)),
                redirect_stdout(printed),
                redirect_stderr(remarks),
                pytest.raises(SystemExit) as ended,
            ):
                main()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        output = self._note(printed.buffer.getvalue().decode())
        assert (ended.value.code or 0) == exits, remarks.getvalue()
        return output

    def aside(self, line, **how):
        """A command that the page takes for granted, or that shows what it did. It gives its JSON."""
        return json.loads(self.command(*shlex.split(line), "--json", **how))

    def _watch(self, arguments):
        with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as watching:
            first = watching.stdout.readline()
            watching.send_signal(signal.SIGINT)
            printed = first + watching.stdout.read()
        assert watching.returncode == 0
        return printed

    def _graphql(self, text):
        """A job's subscription is followed to its end. A refusal is raised."""
        if text.startswith("subscription"):
            with self.team.subscribe(text) as payloads:
                return [unwrap(each) for each in payloads][-1]
        answer = self.team.ask(text)
        self._note(json.dumps(answer))
        return answer

    def _python(self, text):
        exec(text, self.names)

    def _agent_file(self, text):
        """A part of one is taken as Support's."""
        whole = text if "name" in yaml.safe_load(text) else f"name: Support\nexternal: true\n{text}"
        Path("block.yaml").write_text(whole)
        return self.aside("apply block.yaml")
