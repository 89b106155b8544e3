"""Email in plain text, through the operator's server. The workspace sees neither its name nor its words."""

import re
import ssl
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr

import aiosmtplib
import structlog

from .. import ChannelType, Courier, DeliveryFailed, MailServer, Notice

COMMAND_SECONDS = 15
PORTS = {"starttls": 587, "tls": 465, "none": 25}
# A member's address is checked only loosely, and one with a comma or brackets would be read as another.
MAILBOX = re.compile(r"(?!.*=\?)[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@[\w-]+(\.[\w-]+)*")
ASK_OPERATOR = "Ask the operator to check the DUET_SMTP settings."

log = structlog.get_logger()


async def _send(notice: Notice, courier: Courier) -> None:
    server, recipient = courier.mail_server, courier.recipient or ""
    if server is None:
        raise DeliveryFailed(f"This Duet server no longer has a mail server. {ASK_OPERATOR}")
    if not MAILBOX.fullmatch(recipient):
        raise DeliveryFailed("The member's address is not one that mail can be sent to.")
    domain = parseaddr(server.sender)[1].rpartition("@")[2]
    try:
        await aiosmtplib.send(
            _message(notice, courier, server, domain),
            recipients=[recipient],
            hostname=server.host,
            port=server.port or PORTS[server.security],
            local_hostname=domain,
            username=server.username,
            password=server.password,
            use_tls=server.security == "tls",
            start_tls=server.security == "starttls",
            cert_bundle=str(server.ca_file) if server.ca_file else None,
            timeout=COMMAND_SECONDS,
        )
    except (aiosmtplib.SMTPException, OSError) as error:
        log.warning("mail not sent", delivery=courier.delivery_uid, error=error)
        raise _failure(error) from None


def _message(notice: Notice, courier: Courier, server: MailServer, domain: str) -> EmailMessage:
    name, _, host = (courier.recipient or "").partition("@")
    message = EmailMessage()
    message["From"] = server.sender
    message["To"] = Address(username=name, domain=host)
    # An encoded word in the title would be decoded here, line breaks and all.
    message["Subject"] = f"[Duet] {notice.title}".replace("=?", "= ?")
    message["Date"] = format_datetime(courier.now)
    message["Message-ID"] = f"<{courier.delivery_uid}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    facts = "\n".join(f"{name}: {value}" for name, value in notice.facts.items())
    footer = (
        f"Duet · {notice.workspace_name} · {notice.uid}\n"
        "Choose which alerts you get under Settings, Alert channels, or with `duetmachines alerts opt-out`."
    )
    paragraphs = filter(None, (notice.title, notice.text, facts, notice.url, footer))
    message.set_content("\n\n".join(paragraphs), cte="quoted-printable")
    return message


def _failure(error: Exception) -> DeliveryFailed:
    match error:
        case aiosmtplib.SMTPRecipientsRefused(recipients=[refused, *_]):
            return _answered("refused the recipient", refused.code)
        case aiosmtplib.SMTPAuthenticationError(code=code):
            return _answered("refused Duet's login", code, ASK_OPERATOR)
        case aiosmtplib.SMTPResponseException(code=code):
            return _answered("refused the message", code)
        case TimeoutError():
            return DeliveryFailed("The mail server did not answer in time.", transient=True)
        case _ if any(isinstance(each, ssl.SSLCertVerificationError) for each in (error, error.__cause__)):
            return DeliveryFailed(f"The mail server's TLS certificate was not accepted. {ASK_OPERATOR}")
        case OSError():
            return DeliveryFailed("The mail server could not be reached, or hung up.", transient=True)
    return DeliveryFailed(
        f"The mail server does not offer STARTTLS, a login or UTF-8 addresses as needed. {ASK_OPERATOR}"
    )


def _answered(what: str, code: int, remedy: str = "") -> DeliveryFailed:
    return DeliveryFailed(f"The mail server {what} (SMTP {code}). {remedy}".strip(), transient=code < 500)


EMAIL = ChannelType("email", "It has no URL, and goes to each member who opted in.", _send, to_members=True)
