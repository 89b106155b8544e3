"""One JSON object a line on standard error, for our logs and our libraries' alike.

Secrets and conversation text are kept out here, and not by care at each call. An error's message may quote whatever
was being worked on, so an error is logged as its kind and its place. A library's line is logged without its values.
"""

import logging
import sys
import traceback
from collections.abc import Iterator

import structlog
from redis import RedisError
from structlog.typing import EventDict

from .refusals import Refusal

# The classes of SQLSTATE whose messages are about the server: connections, logins, resources, and shutting down.
ABOUT_THE_SERVER = ("08", "28", "3D", "53", "57", "58")
MOST_FRAMES = 30


def configure_logs() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[_without_values],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                _without_messages,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("duet_machines").setLevel(logging.INFO)
    logging.captureWarnings(True)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def log_crashes() -> None:
    """For a process that has no terminal."""
    log = structlog.get_logger()
    sys.excepthook = lambda _kind, error, _trace: log.critical("the process has crashed", exc_info=error)


def request_id() -> str | None:
    """Of the API request that this work is for."""
    return structlog.contextvars.get_contextvars().get("request_id")


def describe(error: BaseException) -> str:
    return ", from ".join(dict.fromkeys(map(_describe_one, _chain(error))))


def _describe_one(error: BaseException) -> str:
    kind = type(error).__name__
    if isinstance(error, Refusal):
        return f"{kind}: {error.code}"
    if isinstance(state := getattr(error, "sqlstate", None), str):
        said = str(error).partition("\n")[0] if state.startswith(ABOUT_THE_SERVER) else None
        return " ".join(filter(None, [f"{kind}:", state, said or getattr(error, "constraint_name", None)]))
    if isinstance(error, RedisError):
        # What follows an unknown command's name is its arguments.
        return f"{kind}: {str(error).partition(', with args')[0]}"
    if isinstance(error, OSError) and error.strerror:
        return f"{kind}: {error.strerror}"
    return kind


def _chain(error: BaseException | None, most: int = 5) -> Iterator[BaseException]:
    while error and most:
        yield error
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        context = None if error.__suppress_context__ else error.__context__
        error, most = grouped or error.__cause__ or context, most - 1


def _without_values(_: object, __: str, entry: EventDict) -> EventDict:
    record: logging.LogRecord = entry["_record"]
    # A warning is all one value, which starts with its place and its kind.
    said = ": ".join(record.getMessage().split(": ")[:2]) if record.name == "py.warnings" else str(record.msg)
    return {**entry, "event": said.partition("\n")[0], "logger": record.name}


def _without_messages(_: object, __: str, entry: EventDict) -> EventDict:
    raised = entry.pop("exc_info", None)
    raised = sys.exception() if raised is True else raised[1] if isinstance(raised, tuple) else raised
    if raised:
        frames = (frame for each in _chain(raised) for frame in _frames(each))
        entry.update(error=raised, stack=list(dict.fromkeys(frames)))
    return {
        name: describe(value) if isinstance(value, BaseException) else value for name, value in entry.items()
    }


def _frames(error: BaseException) -> list[str]:
    """Innermost first."""
    walked = list(traceback.walk_tb(error.__traceback__))[::-1][:MOST_FRAMES]
    return [f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}" for frame, line in walked]
