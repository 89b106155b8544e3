"""What the console's first load weighs, and how soon each page is usable when an agent has 100,000 conversations.

The demo tells its story. One agent's conversations are then copied in PostgreSQL, with their judgments, issues, rulings
and gateway requests. Chromium follows links from Home, and loads one page of each kind that it finds.
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import asyncpg
from playwright.sync_api import Page, Request, sync_playwright

from duet_machines.cli.commands.savings import SAVINGS
from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from support.console import CHROMIUM, Visitor, sign_in_url
from support.product import Up, up

CONVERSATIONS = int(os.environ.get("CONSOLE_CONVERSATIONS", 100_000))
AGENT = "Bike hire desk"
LOADS = 5
MOST_BYTES, MOST_MILLISECONDS = 300_000, 1000
# Each table's columns that must differ in a copy.
COPIED = {
    "conversations": ("uid", "id"),
    "judgments": ("conversation_uid",),
    "rulings": ("conversation_uid",),
    "issues": ("uid", "conversation_uid"),
    "gateway_requests": ("uid", "conversation_id"),
}
COLUMNS = "SELECT column_name FROM information_schema.columns WHERE table_name = $1 AND is_identity = 'NO'"
# Two frames, so that a part which only starts to load once another has arrived is seen.
WHEN_USABLE = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  for (let calm = 0; calm < 2 && performance.now() < 10_000; await frame())
    calm = document.querySelector("main h1") && !document.querySelector(".loading") ? calm + 1 : 0;
  return performance.now();
}"""
FAILED = re.compile("^(Try again|Go to Home)$")
LINKS = """() => [...document.querySelectorAll("a[href^='/']:not([download])")]
  .map(link => link.pathname + link.search)"""


async def multiply(url: str, agent: str, conversations: int) -> None:
    connection = await asyncpg.connect(url)
    async with connection.transaction(isolation="repeatable_read"):
        stored = await connection.fetchval("SELECT count(*) FROM conversations WHERE agent_uid = $1", agent)
        for table, differing in COPIED.items():
            columns = [row[0] for row in await connection.fetch(COLUMNS, table)]
            values = [f"{name} || 'x' || copy" if name in differing else f'"{name}"' for name in columns]
            await connection.execute(
                f"""INSERT INTO {table} ("{'", "'.join(columns)}") SELECT {", ".join(values)}
                FROM {table}, generate_series(1, $2) AS copy WHERE agent_uid = $1 AND {differing[-1]} IS NOT NULL""",
                agent,
                conversations // stored,
            )
    await connection.execute("VACUUM ANALYZE")
    await connection.close()


def first_load(page: Page) -> int:
    """Headers and bodies, Home's queries included."""
    finished: list[Request] = []
    page.on("requestfinished", lambda request: finished.append(request))
    page.goto("/")
    page.evaluate(WHEN_USABLE)
    sizes = [request.sizes() for request in list(finished)]
    return sum(each["responseHeadersSize"] + each["responseBodySize"] for each in sizes)


def time_pages(page: Page, agent: str) -> Iterator[tuple[str, list[float]]]:
    waiting, seen = ["/"], {"/"}
    for path in waiting:
        times = []
        for _ in range(LOADS):
            page.goto(path, wait_until="commit")
            times.append(page.evaluate(WHEN_USABLE))
        if page.get_by_role("main").get_by_text(FAILED).count():
            raise SystemExit(f"{path} did not load: {page.get_by_role('main').inner_text()}")
        yield kind_of(path), times
        for link in page.evaluate(LINKS):
            is_anothers = link.startswith("/agents/agt_") and agent not in link
            if kind_of(link) not in seen and not is_anothers and not link.startswith(("/api/", "/graphql")):
                seen.add(kind_of(link))
                waiting.append(link)


def kind_of(path: str) -> str:
    """Without its uids, and the values in its query."""
    return re.sub(r"(\b[a-z]{3}_|=)[^/?&]+", r"\1…", path)


@contextmanager
def large_demo(conversations: int) -> Iterator[tuple[Up, Visitor, str]]:
    """The server, someone signed in to it, and the large agent's uid."""
    with (
        tempfile.TemporaryDirectory() as name,
        hold_folder(Path(name) / "stores") as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
        up(
            Path(name) / "data", subcommand="demo", DUET_DATABASE_URL=postgres.url, DUET_REDIS_URL=valkey.url
        ) as duet,
    ):
        team = duet.operator
        agent = next(
            each["uid"]
            for each in team.ask("{ agents { nodes { uid name } } }")["nodes"]
            if each["name"] == AGENT
        )
        asyncio.run(multiply(postgres.url, agent, conversations))
        while team.ask(SAVINGS, {"agent": agent})["isCatchingUp"]:
            time.sleep(1)
        with sync_playwright() as playwright:
            visitor = Visitor(playwright.chromium.launch(executable_path=CHROMIUM), team.url)
            visitor.page.request.get(sign_in_url(team), max_redirects=0)
            yield duet, visitor, agent


def main() -> int:
    with large_demo(CONVERSATIONS) as (duet, visitor, agent):
        stored = duet.operator.ask(f'{{ conversations(agent: "{agent}") {{ totalCount }} }}')["totalCount"]
        weight = first_load(visitor.page)
        print(f"First load: {weight / 1000:.0f} KB. {stored:,} conversations.")
        medians = []
        for kind, times in time_pages(visitor.page, agent):
            medians.append(statistics.median(times))
            print(f"{medians[-1]:6.0f} ms, worst {max(times):5.0f} ms  {kind}", flush=True)
    print(f"{len(medians)} pages: median {statistics.median(medians):.0f} ms, slowest {max(medians):.0f} ms.")
    return 0 if weight < MOST_BYTES and max(medians) <= MOST_MILLISECONDS and not visitor.faults else 1


if __name__ == "__main__":
    sys.exit(main())
