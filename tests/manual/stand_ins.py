"""The models, traffic and services that the manual's examples speak of."""

import json
import re
from pathlib import Path

from aiohttp import web

from support.judge import BLOCK, StandInJudge
from support.provider import calls
from support.shop import errand, good_agent, talk
from support.traffic import ago


def desk(call):
    """It does as the sample agent's prompt says."""
    booking = {"code": re.search(r"B\d+", call.question)[0]}
    if call.last["role"] != "tool":
        return calls(("find_booking", booking))
    found = json.loads(call.last["content"])
    if found.get("starts_in_hours", 0) >= 24:
        return calls(("cancel_booking", booking))
    return "It starts within 24 hours." if "starts_in_hours" in found else f"Here you are: {found}"


def good_model(call):
    """For either agent, or as the judge."""
    if len(call.messages) > 1 and BLOCK.search(call.messages[1]["content"] or ""):
        return StandInJudge()(call)
    return desk(call) if re.search(r"B\d+", call.question) else good_agent(call)


def rude_until_patched(call):
    is_provoked = "late" in call.question and "Rule 1." not in call.messages[0]["content"]
    return "Calm down." if is_provoked else good_model(call)


def errands(count, first=0):
    """Every fourth was not resolved."""
    return [
        errand(
            f"c{n}",
            "refund" if n % 2 else "lookup_order",
            f"A{100 + n}",
            started_at=ago(hours=1),
            outcomes={"resolved": n % 4 != 3},
        )
        for n in range(first, first + count)
    ]


def complaint():
    return talk("complaint", "Calm down.", "You are late again.")


def write_lines(name, *documents):
    Path(name).write_text("".join(f"{json.dumps(each)}\n" for each in documents))


async def quiet_braintrust(request):
    if request.path.endswith("/btql"):
        return web.json_response({"data": []})
    return web.json_response({"objects": [{"id": "5b0e7f0c-54d4-4a0b-9f57-0c1f3c8a2d11", "name": "shop"}]})


async def quiet_vapi(request):
    return web.json_response([] if request.path.endswith("/call") else {"name": "Reception"})
