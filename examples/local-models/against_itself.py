"""Check SmolLM2-1.7B against itself, first as usual and then decisively. The right verdict is known: pass."""

from ollama import serve_models
from private_duet import LIVE, STATE, run_example, serve_duet


def main() -> None:
    with serve_models(STATE / "ollama") as base_url, serve_duet(STATE / "duet") as duet:
        duet.add_models(base_url)
        duet.run("apply", "agent.yaml")
        duet.check("Library desk", model=LIVE)
        duet.check("Library desk", "--decisive", model=LIVE)


if __name__ == "__main__":
    run_example(main)
