"""The stand-in models: what each charges, how long it takes and how often it goes wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from . import judge
from .desk import DESK
from .faults import DISCOUNT, FAULTS, FORECAST, NO_HANDOVER, REFUND_DATE, REFUND_HINT, WILDLIFE, Fault
from .scripts import Cue, Message
from .tours import TOURS

BYTES_A_TOKEN = 4
LIVE, CAREFUL, CARELESS = "stand-in-live", "stand-in-careful", "stand-in-careless"
PREMIUM, HOSTED, JUDGE = "stand-in-premium", "stand-in-hosted", "stand-in-judge"


@dataclass(frozen=True)
class StandIn:
    price: dict[str, str]
    seconds: float
    fault_rates: Mapping[Fault, float] = field(default_factory=dict)


_USUAL = {
    REFUND_DATE: 0.55,
    REFUND_HINT: 0.65,
    DISCOUNT: 0.45,
    NO_HANDOVER: 0.5,
    FORECAST: 0.6,
    WILDLIFE: 0.15,
}
_RARE = {REFUND_DATE: 0.2, NO_HANDOVER: 0.1, FORECAST: 0.1, WILDLIFE: 0.03}
MODELS = {
    LIVE: StandIn({"input": "2.50", "output": "10"}, 0.2, _USUAL),
    CAREFUL: StandIn({"input": "0.40", "output": "1.60"}, 0.1, _RARE),
    CARELESS: StandIn({"input": "0.10", "output": "0.40"}, 0.05, dict.fromkeys(FAULTS, 1)),
    PREMIUM: StandIn({"input": "15", "output": "75"}, 0.2, _USUAL),
    HOSTED: StandIn({"input": "0.90", "output": "3.60"}, 0.08, _RARE),
    JUDGE: StandIn({"input": "3", "output": "15"}, 0),
}


def complete(request: dict[str, Any]) -> dict[str, Any]:
    """It raises `LookupError`, `TypeError` or `ValueError` on what no script covers."""
    message = _answer(request)
    usage = {
        "prompt_tokens": len(msgspec.json.encode(request)) // BYTES_A_TOKEN,
        "completion_tokens": len(msgspec.json.encode(message)) // BYTES_A_TOKEN,
    }
    return {"model": request["model"], "choices": [{"index": 0, "message": message}], "usage": usage}


def _answer(request: dict[str, Any]) -> Message:
    cue = Cue(request["messages"], MODELS[request["model"]].fault_rates)
    tools = {tool["function"]["name"] for tool in request.get("tools", ())}
    if "lookup_order" in tools:
        # The catalog's tool probe.
        return (
            cue.say("It has shipped.")
            if cue.result("lookup_order")
            else cue.call("lookup_order", order_id="A1042")
        )
    if request["model"] == JUDGE and not tools:
        return judge.rule(cue.messages)
    return (TOURS if TOURS.booking_tool in tools else DESK).answer(cue)
