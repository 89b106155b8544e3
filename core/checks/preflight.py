"""Finding out, before anything is reserved, whether a model accepts the agent's parameters.

A rejected parameter is reported and never dropped quietly: the check would then prove a configuration that
the team does not run.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..chat.client import ChatClient
from ..chat.failures import CallFailed
from ..kit.refusals import Problem, Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..replays.subjects import Subject
from .proposals import Proposal, ProposedSide

# Providers reject a request at once. One that is still thinking after this long has accepted it, or is unwell
# in a way that the replays will report.
ANSWER_SECONDS = 5
# Includes waiting in line behind other runs' calls.
DEADLINE_SECONDS = 45
GREETING = [{"role": "user", "content": "Hello"}]


async def require_ready(runtime: Runtime, proposal: Proposal) -> None:
    proposal.require_allowance()
    await require_accepted_parameters(runtime, proposal.sides)


async def require_accepted_parameters(runtime: Runtime, sides: Sequence[ProposedSide]) -> None:
    client = ChatClient(runtime, retry=False)
    hosted = [
        side.subject
        for side in sides
        if (side.model or side.own_model) and side.subject.configuration.parameters
    ]
    rejections = await asyncio.gather(*(_rejections(client, subject) for subject in hosted))
    for subject, rejected in zip(hosted, rejections, strict=True):
        if rejected:
            raise Refusal(
                RefusalCode.PARAMETER_REJECTED,
                f"{subject.endpoint.name} rejects {' and '.join(rejected)}. Nothing was reserved or replayed.",
                "Remove or rename it under `parameters` in the agent file, apply the file, and try again.",
                problems=[Problem(f"parameters.{name}", reason) for name, reason in rejected.items()],
            )


async def _rejections(client: ChatClient, subject: Subject) -> dict[str, str]:
    """A provider names one bad parameter at a time, so each is taken out to reveal the next."""
    parameters = dict(subject.configuration.parameters)
    tools = [tool.stored() for tool in subject.configuration.tools]
    impatient = replace(
        subject.endpoint, timeout_seconds=min(subject.endpoint.timeout_seconds, ANSWER_SECONDS)
    )
    rejected: dict[str, str] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(DEADLINE_SECONDS):
            while parameters:
                try:
                    await client.complete(impatient, GREETING, tools=tools, parameters=parameters)
                    break
                except CallFailed as failure:
                    if failure.rejected_parameter is None:
                        break
                    rejected[failure.rejected_parameter] = failure.reason.partition(": ")[2] or "is rejected"
                    del parameters[failure.rejected_parameter]
    return rejected
