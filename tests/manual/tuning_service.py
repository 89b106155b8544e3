"""The `service` that the manual's trainer calls. Its work is done as soon as it is asked for."""

from types import SimpleNamespace


async def create(base_model, train_file, validation_file, tag):
    assert train_file.read_text()
    assert validation_file.exists()
    return f"work-for-{tag}"


async def find(id, tag):  # noqa: A002 (the manual's name for it)
    if id != f"work-for-{tag}":
        return None
    return SimpleNamespace(state="succeeded", message="Done.", step=1, steps=1, model="support-1")


async def cancel_if_running(id, tag):  # noqa: A002
    pass
