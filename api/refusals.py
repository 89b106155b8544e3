"""A refusal as an HTTP answer."""

from typing import Any

from litestar import Response

from ..core.kit.refusals import Refusal, RefusalCode
from ..schema.refusals import as_error
from .bodies import Late
from .limits import Busy

STATUSES = {
    RefusalCode.INVALID_INPUT: 400,
    RefusalCode.UNAUTHENTICATED: 401,
    RefusalCode.FORBIDDEN: 403,
    RefusalCode.NOT_FOUND: 404,
    RefusalCode.LIMIT_EXCEEDED: 413,
    RefusalCode.RATE_LIMITED: 429,
}


def refused(refusal: Refusal, *, as_graphql: bool = False) -> Response[Any]:
    error = {"code": refusal.code, "message": refusal.message, "remedy": refusal.remedy}
    return Response(
        {"errors": [as_error(refusal).formatted]} if as_graphql else {"error": error},
        status_code=status_of(refusal, 409),
        headers=headers_of(refusal),
        media_type="application/json",
    )


def too_large(cause: object) -> Refusal:
    return Refusal(RefusalCode.LIMIT_EXCEEDED, f"The body was refused: {cause}.", "Send less at a time.")


def status_of(refusal: Refusal, otherwise: int) -> int:
    # Senders take a 413 to mean that the body will never do, and a late one may.
    return 408 if isinstance(refusal, Late) else STATUSES.get(refusal.code, otherwise)


def headers_of(refusal: Refusal) -> dict[str, str]:
    return {"retry-after": str(refusal.seconds)} if isinstance(refusal, Busy) else {}
