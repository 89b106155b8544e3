"""The agent under test, and how it is asked for its next step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ..agents.definitions import ConfigurationDefinition, Contract, Tool
from ..agents.templates import render
from ..chat.answers import read_tool_calls
from ..chat.client import ChatClient
from ..chat.endpoints import Endpoint
from ..kit.reading import Unreadable
from .definitions import TestDefinition
from .tools import tool_turn
from .transcripts import Source, Turn, messages


@dataclass(frozen=True)
class Step:
    turns: list[Turn]
    seconds: float
    cut_off: bool = False


@dataclass(frozen=True)
class Subject:
    configuration: ConfigurationDefinition
    endpoint: Endpoint

    @property
    def known_tools(self) -> list[Tool] | None:
        """None for an endpoint that keeps its tools to itself."""
        return (
            None if self.configuration.endpoint and not self.configuration.tools else self.configuration.tools
        )

    def opening(self, test: TestDefinition) -> list[Turn]:
        turns = [Turn(Source.PREFIX, message) for message in test.customer.prefix]
        if self.configuration.prompt:
            prompt = render(self.configuration.prompt, self.configuration.values | test.values)
            turns.insert(0, Turn(Source.PROMPT, {"role": "system", "content": prompt}))
        return turns

    async def step(
        self, client: ChatClient, test: TestDefinition, transcript: Sequence[Turn], conversation_id: str
    ) -> Step:
        configuration = self.configuration
        if configuration.endpoint and configuration.endpoint.contract is Contract.DUET:
            body = {
                "conversation_id": conversation_id,
                "messages": messages(transcript),
                "values": configuration.values | test.values,
                "tool_results": test.tool_results,
            }
            reply = await client.post(self.endpoint, body, _read_reply)
            return Step(reply.value, reply.seconds)

        tools = [tool.stored() for tool in configuration.tools]
        timed = await client.complete(
            self.endpoint, messages(transcript), tools=tools, parameters=configuration.parameters
        )
        answer, price = timed.value, self.endpoint.price
        cost = price.cost(answer.usage) if price and answer.usage else None
        return Step([Turn(Source.AGENT, answer.message, answer.usage, cost)], timed.seconds, answer.cut_off)


class _ReportedCall(msgspec.Struct):
    name: str
    arguments: Any = None
    result: Any = None


class _Reply(msgspec.Struct):
    reply: str
    tool_calls: list[_ReportedCall] | None = None


def _read_reply(body: Any) -> list[Turn]:
    """An endpoint on our own contract runs its tools itself and reports them beside its reply."""
    try:
        reply = msgspec.convert(body, _Reply)
    except msgspec.ValidationError as error:
        raise Unreadable(f"it does not follow the duet contract: {error}") from None
    turns = []
    for reported in reply.tool_calls or ():
        calls = read_tool_calls([{"function": {"name": reported.name, "arguments": reported.arguments}}])
        turns.append(Turn(Source.AGENT, {"role": "assistant", "content": None, "tool_calls": calls}))
        turns.append(tool_turn(Source.AGENT, calls[0]["id"], reported.result))
    return [*turns, Turn(Source.AGENT, {"role": "assistant", "content": reply.reply})]
