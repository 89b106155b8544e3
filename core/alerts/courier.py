"""The way out for a channel. Its URL is a secret, so nothing that could quote it is passed on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import aiohttp
from yarl import URL

from ..chat.failures import from_status, from_transport
from ..kit.outbound import Outbound
from ..kit.refusals import Refusal
from ..kit.settings import Settings
from .protocols import DeliveryFailed, MailServer

DEADLINES = aiohttp.ClientTimeout(total=15, sock_connect=5)
MAX_ANSWER_BYTES = 2048
GONE = 410
# Slack answers with a bare code, and Teams with one in JSON.
ERROR_CODE = re.compile(r'\A\s*([a-z_]{3,60})\s*\Z|"code"\s*:\s*"([A-Za-z_]{3,60})"')


@dataclass(frozen=True)
class GuardedCourier:
    outbound: Outbound
    delivery_uid: str
    now: datetime
    url: str | None = field(repr=False)
    secret: str | None = field(repr=False)
    recipient: str | None
    mail_server: MailServer | None

    async def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        assert self.url is not None
        try:
            async with self.outbound.session(self.url, trusted=False).post(
                # As it was written: a signature in the query does not survive being quoted afresh.
                URL(self.url, encoded=True),
                data=body,
                headers={
                    "content-type": "application/json",
                    "user-agent": "Duet",
                    "accept-encoding": "identity",
                    **(headers or {}),
                },
                allow_redirects=False,
                auto_decompress=False,
                timeout=DEADLINES,
            ) as response:
                if 200 <= response.status < 300:
                    return
                answer = (await response.content.read(MAX_ANSWER_BYTES)).decode(errors="replace")
        except Refusal:
            raise DeliveryFailed(
                "The URL is not public https, and the operator no longer allows its host."
            ) from None
        except TimeoutError:
            raise DeliveryFailed("The receiver did not answer in time.", transient=True) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            failure = from_transport(error)
            raise DeliveryFailed(f"The receiver {failure.reason}.", failure.transient) from None
        failure = from_status(response.status, "", response.headers.get("retry-after"), self.now, secrets=())
        raise DeliveryFailed(
            f"The receiver answered HTTP {response.status}{_remark(response.status, answer, self.url)}.",
            failure.transient,
            failure.retry_after,
            gone=response.status == GONE,
        )


def _remark(status: int, answer: str, url: str) -> str:
    """An error page may repeat the URL in any encoding, so no more of it is kept than a code."""
    if 300 <= status < 400:
        return ", a redirect, which is never followed"
    found = ERROR_CODE.search(answer)
    code = found and (found[1] or found[2])
    return f" ({code})" if code and code.lower() not in url.lower() else ""


def mail_server_of(settings: Settings) -> MailServer | None:
    if not (settings.smtp_host and settings.smtp_from):
        return None
    return MailServer(
        host=settings.smtp_host,
        port=settings.smtp_port,
        security=settings.smtp_security,
        ca_file=settings.smtp_ca_file,
        username=settings.smtp_username,
        password=settings.smtp_password.get_secret_value() if settings.smtp_password else None,
        sender=settings.smtp_from,
    )
