"""Reads tickets in this shape, from files and from a webhook:

{"ticket": 7, "opened": "2026-11-03T10:00:00Z", "stars": 5, "bot": "gpt-4o", "tokens": [900, 20],
 "lines": ["Where is my parcel?", "It comes on Friday."]}
"""

from typing import Any

from duet_machines import plugins as duet


def read_ticket(ticket: Any) -> duet.Read:
    match ticket:
        case {"ticket": int(number), "lines": list(lines)}:
            pass
        case _:
            raise duet.Unreadable("a ticket needs a number and its lines")
    usage = duet.count_usage(duet.dig(ticket, "tokens", 0), duet.dig(ticket, "tokens", 1))
    yield duet.Record(
        id=f"ticket-{number}",
        started_at=duet.read_time(ticket.get("opened")),
        ended=True,
        turns=[
            duet.Turn("assistant" if index % 2 else "user", str(line)) for index, line in enumerate(lines)
        ],
        calls=[duet.ModelCall(duet.as_text(ticket.get("bot")) or None, usage, summed=True)],
        metadata=duet.read_metadata("feedback.stars", ticket.get("stars")),
    )


@duet.hookimpl
def duet_file_formats() -> list[duet.FileFormat]:
    return [
        duet.FileFormat(
            "tickets",
            recognises=lambda document, options: "ticket" in document,
            read=lambda document, options: read_ticket(document),
        )
    ]


@duet.hookimpl
def duet_receivers() -> list[duet.Receiver]:
    return [
        duet.Receiver(
            "tickets", "tickets", read=lambda delivery: read_ticket(duet.decode_json(delivery.body))
        )
    ]
