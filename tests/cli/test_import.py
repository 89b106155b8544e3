import json
import subprocess

import pytest

from support.product import COMMAND, command, environment
from support.provider import calls
from support.traffic import SAMPLES, ago, answer, chat, needs_samples

COUNTS = ("conversations", "model_calls", "input_tokens", "cached_tokens", "output_tokens", "rejected")


def counts(result):
    return tuple(result[name] for name in COUNTS)


@pytest.fixture
def log(tmp_path):
    def write(*records):
        (tmp_path / "log.jsonl").write_text(
            "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)
        )
        return tmp_path / "log.jsonl"

    return write


def test_a_dry_run_needs_no_server_and_counts_what_an_import_stores(traffic, log):
    longer = chat("a", "Hi", answer(), "More", answer(cached=400), started_at=ago(hours=1))
    path = log(chat("a"), "{oops", longer, {"id": "a", "outcomes": {"resolved": True}}, chat("b"))
    dry = command("import", "--dry-run", path, "--json")
    assert (dry.returncode, counts(json.loads(dry.stdout))) == (0, (2, 3, 3000, 400, 300, 1))
    assert f"Rejected {path}, line 2: it is not JSON" in dry.stderr

    first, again = (traffic.team.json("import", "--agent", traffic.name, path) for _ in range(2))
    assert counts(first) == counts(again) == (2, 3, 3000, 400, 300, 1)
    spend = traffic.team.json("spend", "--agent", traffic.name)
    assert (spend["total"], spend["models"][0]["model"], spend["models"][0]["cost"]) == (
        "0.01",
        "gpt-4o",
        "0.01",
    )


def test_importing_twice_changes_nothing(traffic, log):
    path = log(
        chat("a", "Earlier"), chat("a", "I am kim@corp.test", answer()), {"messages": chat("x")["messages"]}
    )
    assert traffic.team.json("import", "--agent", traffic.name, path)["changed"] is True
    before = traffic.conversations()
    assert "Nothing was new" in traffic.team.command("import", "--agent", traffic.name, path).stdout
    assert traffic.conversations() == before


def test_a_file_of_outcomes_and_endings_alone_lacks_nothing(log):
    def lacks(*records):
        found = json.loads(command("import", "--dry-run", log(*records), "--json").stdout)["lacks"]
        return [line for lines in found.values() for line in lines]

    endings = [{"id": "a", "outcomes": {"resolved": True}}, {"id": "b", "ended": True}]
    assert lacks(*endings) == []
    assert "There are no model calls." in lacks(
        *endings, {"id": "c", "messages": [{"role": "user", "content": "Hi"}]}
    )


def test_a_dry_run_says_what_is_lacking_and_options_supply_it(log, tmp_path):
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Hi"},
        answer(None, None) | calls(("track", {})),
    ]
    path = log({"dialogue": messages, "when": ago(hours=1), "won": "yes"})
    lacks = json.loads(command("import", "--dry-run", path, "--json").stdout)["lacks"]
    assert [len(lacks[purpose]) for purpose in ("spend", "adoption", "tests")] == [2, 2, 1]
    (tmp_path / "tools.json").write_text('[{"name": "track"}]')
    supplied = [
        "--model",
        "gpt-4o",
        "--tools",
        tmp_path / "tools.json",
        "--time-field",
        "when",
        "--outcome-field",
        "sale=won",
    ]
    assert command("import", "--dry-run", path, *supplied).stdout.count("nothing is missing") == 3


def test_an_unknown_agent_is_created_only_when_asked_for_and_a_pipe_can_be_read(team, log):
    assert "--create" in team.json("import", "--agent", "New", log(chat("a")), exits=3)["error"]["remedy"]
    arguments = [*COMMAND, "import", "--agent", "New", "--create", "-"]
    subprocess.run(
        arguments, input=json.dumps(chat("a")).encode(), env=environment(**team.variables), check=True
    )
    assert [(a["name"], a["kind"]) for a in team.json("agents", "list")["agents"]] == [("New", "external")]


@pytest.mark.parametrize("content", ["id,text", '{"colour": "red"}'])
def test_a_file_that_gives_nothing_exits_3(log, content):
    done = command("import", "--dry-run", log(content), "--json")
    assert (done.returncode, json.loads(done.stdout)["rejected"]) == (3, 1)


def test_conversations_outcomes_and_privacy_for_people(traffic):
    team, named = traffic.team, ["--agent", traffic.name]
    traffic.declare("happy", field="metadata.other")
    traffic.send(chat("c-1", "[red]Hi\x1b[2J", answer(), metadata={"stars": 5}))
    for arguments, expected in [
        (
            ["outcomes", "map", *named, "happy", "--from", "metadata.stars", "--at-least", "4"],
            "metadata.stars is at least 4",
        ),
        (["conversations", "list", *named, "--search", "hello", "--since", "2026-01-01"], "c-1"),
        (["conversations", "show", *named, "c-1"], "[red]Hi\ufffd[2J"),
        (["spend", *named], "Cost is known for 1 of 1 conversation."),
        (["privacy", "--redact-key", "dob", "--redact-key", "zip", "--retention", "90", "--yes"], "90 days"),
        (["privacy", "--stop-redacting", "dob"], "Redacted keys: zip\n"),
    ]:
        assert expected in team.command(*arguments).stdout, arguments
    assert "--yes" in team.json("agents", "delete", *named, exits=3)["error"]["message"]
    team.json("agents", "delete", *named, "--yes")
    assert team.json("agents", "list")["agents"] == []


@needs_samples
def test_every_sample_imports_as_its_dry_run_says(traffic):
    folders = ("otlp", "langsmith", "braintrust", "vapi", "conversations")
    paths = sorted(path for folder in folders for path in (SAMPLES / folder).glob("*.json*"))
    imported = traffic.team.json("import", "--agent", traffic.name, *paths)
    stored = traffic.conversations()
    tokens = [call["tokens"] for each in stored for call in each["modelCalls"] if call["tokens"]]
    on_server = (
        len(stored),
        sum(len(each["modelCalls"]) for each in stored),
        *(sum(t[k] for t in tokens) for k in ("input", "cached", "output")),
        0,
    )
    assert counts(imported) == on_server
    assert traffic.team.json("import", "--agent", traffic.name, *paths)["changed"] is False


def test_tokens_that_will_not_count_are_pointed_out(log):
    path = log(chat("a"), chat("a", "Hi", answer(prompt=2000)), chat("b", started_at=ago(days=-3)))
    said = command("import", "--dry-run", path).stdout
    assert "replaced an earlier one's tokens in 1 of 2" in said
    assert "left out of spend: 1 of 2" in said
