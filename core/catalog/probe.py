"""The tool probe: a model is admitted once it has called a tool and been handed the result."""

from ..chat.answers import Message, text_of, tool_calls_of
from ..chat.client import ChatClient
from ..chat.endpoints import Endpoint
from ..chat.failures import CallFailed
from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import clip

TRIES = 3
TOOL = {
    "name": "lookup_order",
    "description": "Look up an order by its id",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}},
        "required": ["order_id"],
    },
}
QUESTION: Message = {"role": "user", "content": "Where is my order A1042? Look it up."}


async def probe_tools(client: ChatClient, endpoint: Endpoint) -> None:
    try:
        for _ in range(TRIES):
            message = (await client.complete(endpoint, [QUESTION], tools=[TOOL])).value.message
            calls = tool_calls_of(message)
            if calls and all(call.name == TOOL["name"] and call.arguments for call in calls):
                results = [
                    {"role": "tool", "tool_call_id": c.id, "content": '{"status": "shipped"}'} for c in calls
                ]
                await client.complete(endpoint, [QUESTION, message, *results], tools=[TOOL])
                return
    except CallFailed as failure:
        raise Refusal(
            RefusalCode.TOOL_PROBE_FAILED,
            f"The tool probe got no answer: {failure}",
            "Check the base URL, the model's name and the key, or add it unprobed with --skip-tool-probe.",
        ) from None
    answer = " ".join([text_of(message), *(f"{call.name}({call.raw_arguments})" for call in calls)])
    raise Refusal(
        RefusalCode.TOOL_PROBE_FAILED,
        f"{endpoint.name} made no valid tool call in {TRIES} tries. Its last answer was: {clip(answer, 160)!r}.",
        "Turn on tool calling where it is served, or add it anyway with --skip-tool-probe.",
    )
