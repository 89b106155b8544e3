"""The story's calendar: what the team does on which day, and the customers who come in between."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import partial
from random import Random

from ...core.billing.months import CLOSES_AFTER
from ...core.kit.clock import month_of, start_of
from ..duetmachines import PAGE_INFO
from .desk import DESK
from .desk_story import DAYS_OF_TRAFFIC, desk_steps
from .scripts import Script
from .shop import Shop, Step
from .tours import TOURS
from .tours_story import tours_steps
from .traffic import Application, Visit, new_visit

DAY = timedelta(days=1)
# Each stretch of traffic costs a wait for the writer, and is judged at its end.
LONGEST_STRETCH = 10 * DAY
LONGEST_VISIT = timedelta(minutes=5)
OPENING_HOURS = (7, 21)
VISITS_A_DAY = {DESK.agent: 11, TOURS.agent: 4}


def billed_month(today: datetime) -> datetime:
    """The start of the latest month that has closed. In a month's first hour, that is the one before last."""
    return start_of(month_of(start_of(month_of(today - CLOSES_AFTER)) - DAY))


def steps_of(today: datetime) -> Iterator[Step]:
    """The same for the same `today`, since the journal only counts them."""
    plot = _plot(today)
    launches = {
        DESK.agent: today - DAYS_OF_TRAFFIC * DAY,
        TOURS.agent: tours_steps(billed_month(today))[0].at,
    }
    for step, until in zip(plot, [*(each.at for each in plot[1:]), today], strict=True):
        yield step
        since = step.at + LONGEST_VISIT
        while until - since > timedelta(hours=1):
            end = min(since + LONGEST_STRETCH, until, _next_close(since))
            open_to_customers = [script for script in (DESK, TOURS) if launches[script.agent] <= step.at]
            yield Step(end, None, partial(_have_traffic, scripts=open_to_customers, since=since, until=end))
            since = end


def _plot(today: datetime) -> list[Step]:
    return sorted([*desk_steps(today), *tours_steps(billed_month(today))], key=lambda step: step.at)


def _next_close(moment: datetime) -> datetime:
    """So that a statement is dated when it was due."""
    return start_of(month_of(start_of(month_of(moment - CLOSES_AFTER)) + 32 * DAY)) + CLOSES_AFTER


def _have_traffic(shop: Shop, scripts: list[Script], since: datetime, until: datetime) -> None:
    for script in scripts:
        visits = list(_visits(script, since, until - LONGEST_VISIT))
        begun = _begun(shop, script, since)
        shop.serve(script, [visit for visit in visits if visit.id not in begun])
        if cut_off := [visit for visit in visits if visit.id in begun and not begun[visit.id]]:
            Application(shop.team, script, None).end(cut_off)
    shop.team.settle()


def _begun(shop: Shop, script: Script, since: datetime) -> dict[str, bool]:
    """By a start that was interrupted in this stretch, each with whether it has its ending."""
    document = f"""query($agent: String!, $since: DateTime!, $after: String) {{
      conversations(agent: $agent, where: {{since: $since}}, first: 200, after: $after) {{
        nodes {{ id outcomes {{ name }} }} {PAGE_INFO} }} }}"""
    stored = shop.team.client.each(document, {"agent": script.agent, "since": since.isoformat()})
    return {conversation["id"]: bool(conversation["outcomes"]) for conversation in stored}


def _visits(script: Script, since: datetime, until: datetime) -> Iterator[Visit]:
    midnight = datetime.combine(since.date(), time(), UTC)
    while midnight < until:
        dice = Random(f"{script.agent} {midnight:%Y-%m-%d}")
        weekend = 1.5 if midnight.weekday() >= 5 else 1
        number = round(VISITS_A_DAY[script.agent] * weekend * dice.uniform(0.8, 1.2))
        for hours in sorted(dice.uniform(*OPENING_HOURS) for _ in range(number)):
            visit = new_visit(script, dice, at := midnight + timedelta(hours=hours))
            if since <= at < until:
                yield visit
        midnight += DAY
