"""The routes that plugins mount under an agent. Nothing is acknowledged before it is stored."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec
import structlog
from litestar import Request, Response, post
from litestar.exceptions import HTTPException
from litestar.handlers import HTTPRouteHandler

from ..core.agents.agents import get_agent
from ..core.conversations.decoding import MAX_BODY_BYTES, MAX_ITEMS
from ..core.conversations.intake import take_in
from ..core.conversations.protocols import Delivery, Read, Receipt, Receiver, Reply
from ..core.kit.reading import TooLarge, Unreadable, decompress
from ..core.kit.refusals import Refusal, RefusalCode, invalid
from ..core.kit.runtime import Runtime
from .authentication import bearer, identify
from .refusals import headers_of, status_of, too_large
from .visits import Connection, hold

RETRY_SECONDS = 5
MAX_REJECTIONS_TOLD = 100

log = structlog.get_logger()


def receiver_route(runtime: Runtime, receiver: Receiver) -> HTTPRouteHandler:
    # One at a time, since what a body unfolds into takes its room only once its size is known.
    unfolding = asyncio.Lock()

    @post(f"/api/agents/{{agent:str}}/{receiver.path}", request_max_body_size=MAX_BODY_BYTES)
    async def receive(request: Request[Any, Any, Any]) -> Response[bytes]:
        try:
            return _response(await _receive(runtime, receiver, request, unfolding))
        except Refusal as refusal:
            return refused_by(receiver, request, refusal)
        except Exception:
            # Senders retry a 503, and throw the batch away after a 500.
            log.exception("not received", source=receiver.source)
            words = "It could not be stored just now.", "Send it again."
            reply = _refuse(receiver, _delivery(request), 503, "INTERNAL", *words)
            return _response(reply, {"retry-after": str(RETRY_SECONDS)})

    return receive


def receiver_at(receivers: Sequence[Receiver], path: str) -> Receiver | None:
    under_agent = path.removeprefix("/api/agents/").partition("/")[2]
    return next((each for each in receivers if each.path == under_agent), None)


def refused_by(receiver: Receiver, connection: Connection, refusal: Refusal) -> Response[bytes]:
    status, words = status_of(refusal, 400), (refusal.message, refusal.remedy)
    reply = _refuse(receiver, _delivery(connection), status, refusal.code, *words)
    return _response(reply, headers_of(refusal))


async def _receive(
    runtime: Runtime, receiver: Receiver, request: Request[Any, Any, Any], unfolding: asyncio.Lock
) -> Reply:
    # Keys only: a cookie would let another site post here.
    presented = bearer(request.headers.get("authorization")) or bearer(
        request.headers.get(receiver.key_header or "")
    )
    caller = await identify(runtime, presented)
    async with runtime.database.transaction() as session:
        agent = await get_agent(session, caller, request.path_params["agent"])
    try:
        delivery = _delivery(request, await _body(request, unfolding))
        read = await asyncio.to_thread(receiver.read, delivery)
        taken = await take_in(runtime, agent, receiver.source, _counted(read), runtime.clock())
    except TooLarge as error:
        raise too_large(error) from None
    except Unreadable as error:
        raise invalid(
            f"The body cannot be read: {error}.", "Nothing was stored. Correct it and send it again."
        ) from None
    return (receiver.acknowledge or _acknowledge)(delivery, Receipt(taken.stored, taken.rejected))


async def _body(request: Request[Any, Any, Any], unfolding: asyncio.Lock) -> bytes:
    try:
        sent = await request.body()
    except HTTPException as error:
        if error.status_code == 413:
            raise TooLarge(f"it is larger than {MAX_BODY_BYTES >> 20} MiB") from None
        raise Unreadable("it is not as long as its Content-Length says") from None
    if not (encoding := request.headers.get("content-encoding")):
        return sent
    async with unfolding:
        body = await asyncio.to_thread(decompress, sent, encoding, MAX_BODY_BYTES)
        hold(0 if body is sent else len(body))
    return body


def _counted(read: Read) -> Read:
    """Two bytes are enough for an item to be rejected, and its rejection takes hundreds."""
    for number, item in enumerate(read, 1):
        if number > MAX_ITEMS:
            raise TooLarge(f"it has more than {MAX_ITEMS:,} items")
        yield item


def _delivery(connection: Connection, body: bytes = b"") -> Delivery:
    content_type = connection.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Delivery(body, content_type, dict(connection.query_params.items()))


def _response(reply: Reply, headers: dict[str, str] | None = None) -> Response[bytes]:
    return Response(reply.body, status_code=reply.status, media_type=reply.content_type, headers=headers)


def _acknowledge(_: Delivery, receipt: Receipt) -> Reply:
    told = [
        {"position": each.position, "cause": each.cause} for each in receipt.rejected[:MAX_REJECTIONS_TOLD]
    ]
    answer: dict[str, Any] = {
        "stored": receipt.stored,
        "rejected": told,
        "rejected_count": len(receipt.rejected),
    }
    if receipt.stored or not told:
        return Reply(200, msgspec.json.encode(answer))
    message = f"Nothing was stored: {receipt.rejected[0].cause}."
    error = {"code": RefusalCode.INVALID_INPUT, "message": message, "remedy": "Correct it and send it again."}
    return Reply(400, msgspec.json.encode(answer | {"error": error}))


def _refuse(
    receiver: Receiver, delivery: Delivery, status: int, code: str, message: str, remedy: str
) -> Reply:
    if receiver.refuse:
        return receiver.refuse(delivery, status, f"{message} {remedy}")
    return Reply(status, msgspec.json.encode({"error": {"code": code, "message": message, "remedy": remedy}}))
