"""Send traffic through the gateway to SmolLM2-1.7B, build tests from it, and check SmolLM2-360M on them."""

from typing import Any

from application import AGENT, behind_the_gateway
from private_duet import run_example, serve_afresh

CUSTOMERS = [
    ["Search the catalog for Emma."],
    ["Please renew my loan L318."],
    ["Can you find the book Moby Dick?"],
    ["I need more time with loan L772. Please renew it."],
    ["Please look up Ulysses in the catalog."],
    ["How long can I keep a book?"],
    ["Renew loan L905, please."],
    ["Search the catalog for Jane Eyre.", "Now renew my loan L126."],
    ["Is the library open on Sunday?", "Then please renew my loan L640."],
    ["Find the book Persuasion for me."],
]
CATALOG = {
    "Emma": {"shelf": "A3"},
    "Moby Dick": {"shelf": "M8"},
    "Ulysses": {"status": "on loan", "due_back": "June 4"},
    "Jane Eyre": {"shelf": "B5"},
}


def use_tool(name: str, arguments: dict[str, Any]) -> dict[str, str]:
    if name == "find_book":
        return CATALOG.get(str(arguments.get("title")), {"status": "not in the catalog"})
    if name == "renew_loan":
        return {"status": "renewed", "due": "March 18"}
    return {"error": "no such tool"}


def main() -> None:
    with serve_afresh() as (ollama, duet, _):
        with behind_the_gateway(duet, ollama.base_url) as application:
            for number, questions in enumerate(CUSTOMERS, 1):
                application.converse(f"chat-{number}", questions, use_tool)
        duet.run("adopt", "--agent", AGENT)
        duet.run("tests", "build", "--agent", AGENT)
        duet.check(AGENT)


if __name__ == "__main__":
    run_example(main)
