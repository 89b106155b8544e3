"""Reading traffic as the product does, without a server."""

import io
from collections import defaultdict
from pathlib import Path

import pytest

from duet_machines.core.conversations.assembly import assemble
from duet_machines.core.conversations.files import read_file
from duet_machines.core.conversations.traces import add_piece, shares_of
from duet_machines.core.conversations.validation import checked
from duet_machines.plugins import Fragment, ReadOptions, Record, Rejected
from duet_machines.plugins.manager import load_importers
from support.product import ROOT

SAMPLES = ROOT.parent / "shared" / "samples"
needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="the public sample recordings are not beside the project"
)


def items_in(*files, **options):
    """Each file is a path or its bytes."""
    contents = (file.read_bytes() if isinstance(file, Path) else file for file in files)
    formats = load_importers().file_formats
    return [
        item for data in contents for _, item in read_file(io.BytesIO(data), formats, ReadOptions(**options))
    ]


def conversations_of(items):
    """As records, before redaction. Nothing may have been rejected."""
    items = list(map(checked, items))
    assert [item for item in items if isinstance(item, Rejected)] == []
    traces, shares = defaultdict(dict), defaultdict(list)
    for item in items:
        if isinstance(item, Fragment):
            add_piece(traces[item.trace], item)
    for pieces in traces.values():
        for conversation_id, share in shares_of(pieces.values()).items():
            shares[conversation_id].append(share)
    return [item for item in items if isinstance(item, Record)] + [assemble(*each) for each in shares.items()]


def tokens(*records):
    """Input, cached and output."""
    usages = [call.usage for record in records for call in record.calls or () if call.usage]
    return tuple(sum(getattr(usage, name) for usage in usages) for name in ("input", "cached", "output"))


def script(record):
    """Each turn as its role and its text, or the names of the tools that it calls."""
    return [(turn.role, [call.name for call in turn.tool_calls] or turn.text) for turn in record.turns]
