"""Redacting what is already stored, once a later request has shown a value in it to be private."""

from collections.abc import Mapping
from functools import partial

import msgspec

from .browsing import snapshot_parts
from .redaction import Labelled, Redactor, change_turns
from .rows import Rows
from .state import Merger
from .values import Snapshot, Turn


async def redact_again(
    rows: Rows, redactor: Redactor, merger: Merger, labelled: Mapping[str, Labelled]
) -> None:
    """`labelled` has the values for each conversation, by its id. The conversations are loaded."""
    states = {each: rows.states[each] for each in labelled}
    prompts = merger.parts
    stored = {
        snapshot.prompt for state in states.values() for snapshot in state.facts.snapshots if snapshot.prompt
    }
    if missing := list(stored - prompts.keys()):
        prompts |= await snapshot_parts(rows.session, missing, rows.agent.uid)
    for conversation_id, state in states.items():
        values = labelled[conversation_id]
        redact_turns(state.turns, conversation_id, redactor, values)
        for number, old in enumerate(state.facts.snapshots):
            if (
                old.prompt
                and (masked := redactor.mask_echoes(prompts[old.prompt], values)) != prompts[old.prompt]
            ):
                new = merger.stored(Snapshot(prompt=masked, values=old.values), conversation_id)
                state.facts.snapshots[number] = msgspec.structs.replace(
                    old, prompt=new.prompt, values=new.values
                )


def redact_turns(turns: list[Turn], conversation_id: str, redactor: Redactor, values: Labelled) -> None:
    reveal = partial(redactor.placeholders.reveal, conversation_id=conversation_id)
    change_turns(turns, lambda text: reveal(redactor.mask_echoes(text, values)))
