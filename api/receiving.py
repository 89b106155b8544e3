"""The routes that plugins mount under an agent. Nothing is acknowledged before it is stored."""

import asyncio
from dataclasses import replace
from typing import Any

import msgspec
import structlog
from litestar import Request, Response, post
from litestar.exceptions import ClientException
from litestar.handlers import HTTPRouteHandler

from ..core.agents.agents import get_agent
from ..core.conversations.decoding import MAX_BODY_BYTES
from ..core.conversations.intake import take_in
from ..core.conversations.protocols import Delivery, Receipt, Receiver, Reply
from ..core.kit.reading import TooLarge, Unreadable, decompress
from ..core.kit.refusals import Refusal, RefusalCode, invalid
from ..core.kit.runtime import Runtime
from .authentication import bearer, identify
from .refusals import STATUSES, headers_of
from .visits import hold

RETRY_SECONDS = 5
MAX_REJECTIONS_TOLD = 100

log = structlog.get_logger()


def receiver_route(runtime: Runtime, receiver: Receiver) -> HTTPRouteHandler:
    @post(f"/api/agents/{{agent:str}}/{receiver.path}", request_max_body_size=MAX_BODY_BYTES)
    async def receive(request: Request[Any, Any, Any]) -> Response[bytes]:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        delivery = Delivery(b"", content_type, dict(request.query_params.items()))
        headers: dict[str, str] = {}
        try:
            reply = await _receive(runtime, receiver, request, delivery)
        except Refusal as refusal:
            headers = headers_of(refusal)
            reply = _refuse(
                receiver,
                delivery,
                STATUSES.get(refusal.code, 400),
                refusal.code,
                refusal.message,
                refusal.remedy,
            )
        except Exception:
            # Senders retry a 503, and throw the batch away after a 500.
            log.exception("not received", source=receiver.source)
            headers["retry-after"] = str(RETRY_SECONDS)
            reply = _refuse(
                receiver, delivery, 503, "INTERNAL", "It could not be stored just now.", "Send it again."
            )
        return Response(reply.body, status_code=reply.status, media_type=reply.content_type, headers=headers)

    return receive


async def _receive(
    runtime: Runtime, receiver: Receiver, request: Request[Any, Any, Any], delivery: Delivery
) -> Reply:
    # Keys only: a cookie would let another site post here.
    presented = bearer(request.headers.get("authorization")) or bearer(
        request.headers.get(receiver.key_header or "")
    )
    caller = await identify(runtime, presented)
    async with runtime.database.transaction() as session:
        agent = await get_agent(session, caller, request.path_params["agent"])
    try:
        sent, encoding = await _body(request), request.headers.get("content-encoding", "")
        body = await asyncio.to_thread(decompress, sent, encoding, MAX_BODY_BYTES)
        hold(0 if body is sent else len(body))
        delivery = replace(delivery, body=body)
        read = await asyncio.to_thread(receiver.read, delivery)
        taken = await take_in(runtime, agent, receiver.source, read, runtime.clock())
    except TooLarge as error:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"The body was refused: {error}.", "Send less at a time."
        ) from None
    except Unreadable as error:
        raise invalid(
            f"The body cannot be read: {error}.", "Nothing was stored. Correct it and send it again."
        ) from None
    return (receiver.acknowledge or _acknowledge)(delivery, Receipt(taken.stored, taken.rejected))


async def _body(request: Request[Any, Any, Any]) -> bytes:
    try:
        return await request.body()
    except ClientException as error:
        if error.status_code == 413:
            raise TooLarge(f"it is larger than {MAX_BODY_BYTES >> 20} MiB") from None
        raise Unreadable("it is not as long as its Content-Length says") from None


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
