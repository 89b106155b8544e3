"""Core called directly on a database of its own, where the test moves the clock and runs the jobs."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import yaml
from pydantic import SecretStr
from sqlalchemy import select

from duet_machines.core.catalog.admission import ModelRequest, admit_model
from duet_machines.core.catalog.providers import ProviderSettings
from duet_machines.core.catalog.tables import ListFormat
from duet_machines.core.kit import outbox
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.migrations.migrate import all_tables
from duet_machines.core.plans.plans import UNLIMITED, set_plan
from duet_machines.core.workflows.apply import apply_agent_file
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.jobs.performing import perform

from .lists import KEY, ModelList
from .product import case


class Direct:
    """It has none of the providers known by name, so no key in the developer's environment can reach one."""

    def __init__(self, runtime, provider_host):
        self.runtime, self._host, self.provider = runtime, provider_host, provider_host.new_provider()
        self.now, self.operator = datetime(2026, 11, 20, tzinfo=UTC), None
        runtime.clock = self._tick

    def _tick(self):
        self.now += timedelta(microseconds=1)
        return self.now

    async def call(self, operation, *arguments):
        async with self.runtime.database.transaction() as session:
            return await operation(session, self.operator, *arguments)

    async def rows(self, table):
        async with self.runtime.database.transaction() as session:
            return (await session.scalars(select(table).order_by(table.seq))).all()

    async def admit(self, name, script="Yes.", **fields):
        self.provider.scripts[name] = script
        request = ModelRequest(name, **{"base_url": self.provider.url, "skip_tool_probe": True} | fields)
        return await admit_model(self.runtime, self.operator, request, self._tick())

    async def listing(self, format_, models, **settings):
        """A new provider with this list, which comes to be known through a model called `anchor`."""
        made = ModelList(self._host.new_provider(), format_, models)
        given = ProviderSettings(KEY, list_format=ListFormat(format_), **settings)
        await self.admit("anchor", base_url=made.url, settings=given)
        return made

    async def apply(self, model, name="Desk", **fields):
        file = yaml.safe_dump({"name": name, "model": model, "prompt": "Help.", "tests": [case()]} | fields)
        await apply_agent_file(self.runtime, self.operator, file, self._tick())

    async def work_once(self):
        """Perform the jobs that are due, side by side, and say whether there were any."""
        async with self.runtime.database.transaction() as session:
            due = await outbox.lease_due(session, timedelta(minutes=1), self._tick())
        await asyncio.gather(*(perform(self.runtime, job_id) for job_id, _ in due))
        return bool(due)

    async def work(self):
        while await self.work_once():
            pass


@asynccontextmanager
async def direct_duet(settings, database_url, provider_host):
    runtime = Runtime(settings.model_copy(update={"database_url": SecretStr(database_url)}))
    made = Direct(runtime, provider_host)
    try:
        async with runtime.database.transaction() as session:
            for table in reversed(all_tables().sorted_tables):
                await session.execute(table.delete())
            new = await found_workspace(session, "Main", "me@example.com", made.now, for_operator=True)
            await set_plan(session, new.owner, None, UNLIMITED, made.now)
        made.operator = new.owner
        yield made
    finally:
        await runtime.aclose()
