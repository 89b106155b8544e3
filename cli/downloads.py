"""Saving a file that the server has, such as a dataset's export or a statement."""

import tempfile
from pathlib import Path

import click
import httpx

from .duetmachines import Client, Failure, Unreachable

SILENCE_SECONDS = 120


def save(client: Client, route: str, path: Path) -> int:
    """Whole or not at all, so that a broken download never passes for a smaller file. It returns the lines saved."""
    if path.exists() and not path.is_file():
        raise click.UsageError(f"{path} is not a regular file.")
    path, lines = path.resolve(), 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder,
            httpx.stream(
                "GET",
                client.url + route,
                headers={"authorization": f"Bearer {client.api_key}"},
                timeout=SILENCE_SECONDS,
                trust_env=not client.is_local,
            ) as answer,
        ):
            if answer.status_code in (404, 409):
                answer.read()
                raise Failure(**answer.json()["error"])
            with (draft := Path(folder) / path.name).open("wb") as file:
                for chunk in answer.raise_for_status().iter_bytes():
                    file.write(chunk)
                    lines += chunk.count(b"\n")
            draft.replace(path)
    except httpx.HTTPError as error:
        raise Unreachable(client.url, error) from None
    return lines
