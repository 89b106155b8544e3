"""A refusal as a REST route's answer."""

from typing import Any

from litestar import Response

from ..core.kit.refusals import Refusal, RefusalCode

STATUSES = {
    RefusalCode.INVALID_INPUT: 400,
    RefusalCode.UNAUTHENTICATED: 401,
    RefusalCode.FORBIDDEN: 403,
    RefusalCode.NOT_FOUND: 404,
}


def refused(refusal: Refusal) -> Response[Any]:
    error = {"code": refusal.code, "message": refusal.message, "remedy": refusal.remedy}
    return Response({"error": error}, status_code=STATUSES.get(refusal.code, 409))
