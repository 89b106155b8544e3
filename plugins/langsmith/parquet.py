"""Bulk exports."""

from collections.abc import Iterator
from typing import IO, Any

from .. import Unreadable
from .runs import FIELDS

MAGIC = b"PAR1"
# A row can hold a whole conversation, and pyarrow's own batches have tens of thousands.
BATCH_ROWS = 128
BUFFER_BYTES = 1024 * 1024


def unpack(file: IO[bytes]) -> Iterator[dict[str, Any]] | None:
    if file.read(len(MAGIC)) != MAGIC:
        return None
    try:
        import pyarrow.parquet
    except ImportError:
        raise Unreadable("it is Parquet, which needs pyarrow. Install duet-machines[parquet]") from None

    def rows(export: Any) -> Iterator[dict[str, Any]]:
        columns = [name for name in export.schema_arrow.names if name in FIELDS]
        try:
            for batch in export.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise _damaged(error) from None

    try:
        export = pyarrow.parquet.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise _damaged(error) from None
    names = set(export.schema_arrow.names)
    if not names & {"run_type", "dotted_order", "parent_run_id"}:
        return None
    if missing := {"id", "run_type"} - names:
        raise Unreadable(f"it has no column {' or '.join(sorted(missing))}. Add that to the exported fields")
    return rows(export)


def _damaged(error: Exception) -> Unreadable:
    return Unreadable(f"its Parquet data is damaged or cut short ({' '.join(str(error).split())[:120]})")
