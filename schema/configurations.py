"""Configurations."""

from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.agents import agents, tables
from ..core.agents.definitions import Contract
from ..core.workspaces.callers import owned_by_uid
from .context import Info
from .refusals import Refusal

strawberry.enum(Contract)


@strawberry.type(description="Its key is write-only.")
class AgentEndpoint:
    url: str
    contract: Contract
    model: str | None
    concurrency: int | None = strawberry.field(description="Null is the default.")
    timeout_seconds: int | None = strawberry.field(description="Null is the default.")
    has_key: bool


@strawberry.type(
    description="Never changes. A hosted agent's has a model and a prompt, an endpoint agent's a URL."
)
class Configuration:
    uid: ID
    number: int = strawberry.field(description="Counts from 1 within the agent.")
    created_at: datetime
    model: str | None
    prompt: str | None
    values: JSON = strawberry.field(description="Defaults for the prompt's `{{placeholders}}`.")
    parameters: JSON
    tools: JSON
    endpoint: AgentEndpoint | None
    agent_uid: ID

    @classmethod
    def of(cls, row: tables.Configuration) -> Self:
        definition = agents.definition_of(row)
        endpoint = None
        if at := definition.endpoint:
            endpoint = AgentEndpoint(
                url=at.url,
                contract=at.contract,
                model=at.model,
                concurrency=at.concurrency,
                timeout_seconds=at.timeout_seconds,
                has_key=bool(row.sealed_key),
            )
        return cls(
            uid=ID(row.uid),
            number=row.number,
            created_at=row.created_at,
            model=definition.model,
            prompt=definition.prompt,
            values=JSON(definition.values),
            parameters=JSON(definition.parameters),
            tools=JSON([tool.stored() for tool in definition.tools]),
            endpoint=endpoint,
            agent_uid=ID(row.agent_uid),
        )

    @strawberry.field
    async def is_live(self, info: Info) -> bool:
        agent: tables.Agent = await info.context.load(owned_by_uid, self.agent_uid, tables.Agent)
        return agent.live_configuration_uid == self.uid


async def load_configuration(info: Info, uid: str) -> Configuration:
    return Configuration.of(await info.context.load(owned_by_uid, uid, tables.Configuration))


ConfigurationResult = Annotated[Configuration | Refusal, strawberry.union("ConfigurationResult")]
