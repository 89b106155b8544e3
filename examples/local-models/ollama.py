"""Serve two SmolLM2 models from a private Ollama, on the CPU."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from huggingface_hub import snapshot_download

from duet_machines.cli.embedded.programs import fetch

# Left to choose, the solver may take a CUDA build, which is far larger.
OLLAMA = "ollama ==0.24.0 cpu_*"
# SmolLM2's own template has no place for tools, so Ollama would refuse any request that carries them.
TEMPLATE = Path(__file__).with_name("chat.gotmpl")
# The repositories also hold ONNX exports, several times the size of the weights.
NEEDED_FILES = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
]
START_SECONDS = 60
STOP_SECONDS = 15
LOAD_SECONDS = 300
# Memory is reserved for all of it, and the tests are short. SmolLM2 takes up to 8,192.
CONTEXT_TOKENS = 2048


@dataclass(frozen=True)
class Model:
    name: str
    repository: str
    quantization: str | None = None


MODELS = (
    Model("smol-1.7b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "q8_0"),
    Model("smol-360m", "HuggingFaceTB/SmolLM2-360M-Instruct"),
)


@dataclass(frozen=True)
class Ollama:
    program: Path
    environment: dict[str, str]
    base_url: str
    """For Chat Completions."""

    def create(self, name: str, folder: Path, *options: str) -> None:
        """From the folder's Modelfile."""
        print(f"Importing {name} into Ollama", flush=True)
        created = subprocess.run(
            [self.program, "create", name, *options],
            cwd=folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        if created.returncode != 0:
            # Everything before the last line is progress animation.
            reason = created.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"Ollama could not import {name}: {reason}")


@contextmanager
def serve_models(folder: Path, context_tokens: int = CONTEXT_TOKENS) -> Iterator[Ollama]:
    """With every model loaded. `folder` keeps them between runs."""
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    print("Getting Ollama", flush=True)
    program = fetch([OLLAMA]) / "ollama"
    url = f"http://127.0.0.1:{free_port()}"
    environment = private_environment(folder, url, context_tokens)
    ollama, log = Ollama(program, environment, f"{url}/v1"), folder / "ollama.log"
    with (
        run_server(program, environment, log) as server,
        # A proxy named in the environment could not reach this loopback port.
        httpx.Client(base_url=url, timeout=LOAD_SECONDS, trust_env=False) as client,
    ):
        wait_until_ready(server, client, log)
        for model in MODELS:
            if client.post("/api/show", json={"model": model.name}).is_error:
                import_model(ollama, model, folder / "downloads" / model.name)
        for model in MODELS:
            # Loading now keeps the wait out of the first replay's latency.
            print(f"Loading {model.name}", flush=True)
            loaded = client.post("/api/generate", json={"model": model.name})
            if loaded.is_error:
                raise RuntimeError(f"Ollama could not load {model.name}: {loaded.text}. See {log}.")
        yield ollama


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def private_environment(folder: Path, url: str, context_tokens: int) -> dict[str, str]:
    """Settings meant for an Ollama that the user already runs must not reach this one."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    return inherited | {
        "HOME": str(folder),  # Ollama has no setting for where it writes its key pair.
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
        # A check alternates between the models, so none may be unloaded. A training adds two.
        "OLLAMA_KEEP_ALIVE": "-1",
        "OLLAMA_MAX_LOADED_MODELS": str(len(MODELS) + 2),
        "OLLAMA_CONTEXT_LENGTH": str(context_tokens),
    }


@contextmanager
def run_server(program: Path, environment: dict[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        # Each loaded model is a child process. A group of their own lets one signal reach them all.
        server = subprocess.Popen(
            [program, "serve"], env=environment, stdout=output, stderr=output, process_group=0
        )
    try:
        yield server
    finally:
        try:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def wait_until_ready(server: subprocess.Popen[bytes], client: httpx.Client, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/api/version", timeout=1).is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"Ollama did not start. See {log}.")


def import_model(ollama: Ollama, model: Model, download: Path) -> None:
    print(f"Downloading {model.repository}", flush=True)
    # Real files, because Ollama does not follow the links that the shared Hugging Face cache is made of.
    snapshot_download(model.repository, allow_patterns=NEEDED_FILES, local_dir=download)
    template = TEMPLATE.read_text(encoding="utf-8").removesuffix("\n")
    (download / "Modelfile").write_text(f'FROM .\nTEMPLATE """{template}"""\n', encoding="utf-8")
    ollama.create(model.name, download, *(["--quantize", model.quantization] if model.quantization else []))
    # Ollama now has its own copy. It clears its intermediate files itself, on a later start.
    shutil.rmtree(download)
