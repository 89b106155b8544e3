"""Where the story stands, read back from the API."""

from typing import Any

from ...core.kit.text import count
from ..output import cents, percent, words
from .team import Team


def read_story(team: Team) -> dict[str, Any]:
    agents = team.read("agents", "nodes { name rollout { stage share } }")["nodes"]
    statements = team.read("statements", "nodes { uid month bill { due } }", first=1)["nodes"]
    return {
        "workspace": team.read("viewer", "workspace { name }")["workspace"]["name"],
        "agents": [
            agent
            | {
                "conversations": team.read("conversations", "totalCount", agent=agent["name"])["totalCount"],
                "findings": team.read("findings", "totalCount", agent=agent["name"])["totalCount"],
            }
            for agent in agents
        ],
        "saved": team.read("savings", "net")["net"],
        "statement": statements[0] if statements else None,
    }


def describe_story(story: dict[str, Any]) -> list[str]:
    lines = [_describe_agent(agent) for agent in story["agents"]]
    if story["saved"]:
        lines.append(f"Saved by switching: {cents(story['saved'])}.")
    if statement := story["statement"]:
        lines.append(f"Statement for {statement['month']}: {cents(statement['bill']['due'])} due.")
    return lines


def _describe_agent(agent: dict[str, Any]) -> str:
    facts = [count(agent["conversations"], "conversation"), count(agent["findings"], "finding")]
    if rollout := agent["rollout"]:
        share = f" at {percent(rollout['share'])}" if rollout["stage"] == "SPLIT" else ""
        facts.append(f"rollout in {words(rollout['stage'])}{share}")
    return f"{agent['name']}: {', '.join(facts)}."
