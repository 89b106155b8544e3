"""A decisive check of SmolLM2-1.7B against itself, where the right verdict is known to be pass."""

from ollama import serve_models
from private_duet import LIVE, STATE, run_example, serve_duet


def main() -> None:
    with serve_models(STATE / "ollama") as ollama, serve_duet(STATE / "duet") as duet:
        duet.add_models(ollama.base_url)
        duet.run("apply", "agent.yaml")
        # At the default margin it would take hours on a small CPU.
        duet.check("Library desk", "--decisive", "--margin", "10", "--budget", "600", model=LIVE)


if __name__ == "__main__":
    run_example(main)
