"""Check SmolLM2-360M against SmolLM2-1.7B, both served by Ollama on the CPU, with the ordinary commands."""

from ollama import serve_models
from private_duet import STATE, run_example, serve_duet


def main() -> None:
    with serve_models(STATE / "ollama") as ollama, serve_duet(STATE / "duet") as duet:
        duet.add_models(ollama.base_url)
        duet.run("apply", "agent.yaml")
        duet.check("Library desk")


if __name__ == "__main__":
    run_example(main)
