"""Teach SmolLM2-360M from the good conversations of SmolLM2-1.7B, and find out whether it can take over."""

import json
import tempfile
from pathlib import Path

from application import AGENT, behind_the_gateway
from customers import customers
from ollama import MODELS, Ollama
from private_duet import LIVE, VERDICT_STATUSES, Duet, run_example, serve_afresh

CONVERSATIONS = 140
BASE_MODEL = MODELS[1].repository
BASE, TRAINED = "smol-360m-base", "smol-360m-trained"


def send_traffic(duet: Duet, base_url: str, folder: Path) -> None:
    endings = []
    with behind_the_gateway(duet, base_url) as application:
        for number, customer in enumerate(customers(CONVERSATIONS), 1):
            questions = [errand.question for errand in customer.errands]
            messages = application.converse(f"chat-{number}", questions, customer.use_tool)
            outcomes = {"resolved": customer.is_satisfied(messages)}
            endings.append({"id": f"chat-{number}", "ended": True, "outcomes": outcomes})
    (path := folder / "outcomes.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in endings))
    duet.run("import", "--agent", AGENT, str(path))


def train(duet: Duet) -> tuple[str, Path]:
    """The training's uid, and its model's folder."""
    duet.run("dataset", "build", "--agent", AGENT, "--model", LIVE, "--outcome", "resolved")
    duet.run("trainers", "enable", "lora", "--base-model", BASE_MODEL)
    # With so few examples, the defaults would take too few steps.
    duet.run(
        "training",
        "start",
        "--agent",
        AGENT,
        "--epochs",
        "2",
        "--batch-size",
        "2",
        "--learning-rate",
        "0.0005",
    )
    (listed,) = duet.read("training", "list", "--agent", AGENT)["trainings"]
    return listed["uid"], Path(duet.read("training", "show", listed["uid"])["model"])


def try_out(duet: Duet, ollama: Ollama, uid: str, model: Path) -> None:
    ollama.create(TRAINED, model)
    # The base gets the trained model's chat template, so that the two differ in their weights alone.
    modelfile = (model / "Modelfile").read_text(encoding="utf-8").replace("FROM .", f"FROM {MODELS[1].name}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Modelfile").write_text(modelfile, encoding="utf-8")
        ollama.create(BASE, Path(folder))
    served = ["--base-url", ollama.base_url, "--model", TRAINED, "--base-name", BASE]
    duet.run("training", "serve", uid, *served, "--price", "0,0,0", "--timeout", "600")
    duet.run("training", "verify", uid, accepted=VERDICT_STATUSES)
    duet.run("training", "check", uid, accepted=VERDICT_STATUSES)
    duet.run("training", "candidate", uid)
    duet.run("rollout", "status", "--agent", AGENT)


def main() -> None:
    with serve_afresh() as (ollama, duet, folder):
        duet.run("apply", "agent.yaml")
        send_traffic(duet, ollama.base_url, folder)
        try_out(duet, ollama, *train(duet))


if __name__ == "__main__":
    run_example(main)
