"""`usage` and `plans`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import json_option, read_price, workspace_option
from ..output import cents, limit, moment, percent, show, table
from ..upstreams import describe_rates

ALLOWANCES = ("simulated", "judged")
PLAN = """uid since simulated judged percentage monthlyMinimum
  invoicePrices { model input cachedInput output enteredAt }"""
REQUEST = """uid createdAt requestedBy simulated { conversations } judged { conversations } inferenceBilling
  invoicePriceFor note endedAt planUid workspace { uid name }"""
AMOUNT = re.compile(r"([0-9]{1,12}|[0-9]{1,3}(,[0-9]{3}){1,3})(\.[0-9]{1,12})?")
OFF = "off"


@click.command()
@click.option("--month", metavar="YYYY-MM", help="A UTC month other than this one.")
@json_option
def usage(month: str | None) -> None:
    """Show each allowance: what is used, what running jobs hold, and what is left."""
    balances = " ".join(f"{name} {{ used reserved limit left }}" for name in ALLOWANCES)
    document = f"query($month: String) {{ usage(month: $month) {{ month {balances} }} }}"
    found = Client.from_environment().ask(document, {"month": month})
    rows = [[name.title(), *map(limit, found[name].values())] for name in ALLOWANCES]
    show(found, table([f"Conversations, {found['month']}", ">Used", ">Reserved", ">Limit", ">Left"], rows))


def _read_limit(_: click.Context, __: click.Parameter, written: str | None) -> dict[str, int | None] | None:
    if written is None:
        return None
    if written.lower() == "unlimited":
        return {"conversations": None}
    if not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}(,[0-9]{3}){1,2}", written):
        raise click.BadParameter("give a whole number of conversations below a billion, or `unlimited`.")
    return {"conversations": int(written.replace(",", ""))}


def _read_dollars(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    if written is None:
        return None
    if not AMOUNT.fullmatch(amount := written.strip().removeprefix("$")):
        raise click.BadParameter("give dollars, as 250 or 1,250.50.")
    return amount.replace(",", "")


def _read_percentage(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    if written is None or written.lower() == OFF:
        return written and OFF
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,12})?", number := written.strip().removesuffix("%")):
        raise click.BadParameter("give 0 to 100, as 40 or 37.5%, or `off`.")
    # Hard limits take 0.4 for 40%. Here that slip would bill a hundredth of what was meant.
    if 0 < Decimal(number) < 1 and "%" not in written:
        raise click.BadParameter(
            f"write {percent(str(Decimal(number) * 100))} or {number}%, whichever you mean."
        )
    return number


def _read_invoice_prices(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[Any]:
    prices = []
    for model, _, rates in (each.rpartition("=") for each in given):
        if not model:
            raise click.BadParameter("write it as gpt-4o=2.50,1.25,10, or as gpt-4o=off.")
        prices.append(
            {
                "model": model,
                "price": None if rates.strip().lower() == OFF else read_price(context, option, rates),
            }
        )
    return prices


simulated_option, judged_option = (
    click.option(
        f"--{name}",
        metavar="N",
        callback=_read_limit,
        help=f"{name.title()} conversations a month, or `unlimited`.",
    )
    for name in ALLOWANCES
)


@click.group()
def plans() -> None:
    """The workspace's plan. Owners and admins ask for another, and the operator puts it in force."""


@plans.command("show")
@workspace_option
@json_option
def show_plan(workspace: str | None) -> None:
    """Show the plan in force, and the request that is waiting."""
    client, variables = Client.from_environment(), {"workspace": workspace}
    plan = client.ask(f"query($workspace: ID) {{ plan(workspace: $workspace) {{ {PLAN} }} }}", variables)
    asked = client.ask(
        f"query($workspace: ID) {{ planRequest(workspace: $workspace) {{ {REQUEST} }} }}", variables
    )
    heading = (
        f"In force since {moment(plan['since'])}." if plan["uid"] else "The starter plan, which is free."
    )
    waiting = [_describe_request(asked)] if asked and not asked["endedAt"] else []
    show({"plan": plan, "request": asked}, heading, *_describe(plan), *waiting)


@plans.command()
@simulated_option
@judged_option
@click.option(
    "--inference-billing", "billing", is_flag=True, help="Let the operator's models serve your traffic."
)
@click.option(
    "--invoice-price-for", "model", metavar="MODEL", help="Be billed against what you pay for this model."
)
@click.option("--note", help="Anything else that the operator should know.")
@json_option
def request(**given: object) -> None:
    """Ask the operator for another plan. It takes the place of a request that is waiting."""
    document = f"""mutation($simulated: LimitInput, $judged: LimitInput, $billing: Boolean!, $model: String,
      $note: String) {{ requestPlan(simulated: $simulated, judged: $judged, inferenceBilling: $billing,
        invoicePriceFor: $model, note: $note) {{ ... on PlanRequest {{ {REQUEST} }} {REFUSAL} }} }}"""
    made = Client.from_environment().ask(document, given)
    show({"request": made}, _describe_request(made))


@plans.command()
@json_option
def withdraw() -> None:
    """Withdraw the request that is waiting."""
    document = f"mutation {{ withdrawPlanRequest {{ ... on PlanRequest {{ {REQUEST} }} {REFUSAL} }} }}"
    show({"request": Client.from_environment().ask(document)}, "Withdrawn.")


@plans.command()
@json_option
def queue() -> None:
    """List every workspace's waiting request, oldest first. For the operator."""
    document = f"query($after: String) {{ planQueue(after: $after) {{ nodes {{ {REQUEST} }} {PAGE_INFO} }} }}"
    found = list(Client.from_environment().each(document))
    rows = [
        [*each["workspace"].values(), each["createdAt"][:10], each["requestedBy"], _wishes(each)]
        for each in found
    ]
    show(
        {"requests": found},
        table(["Uid", "Workspace", "Since", "From", "Asks for"], rows, empty="None is waiting."),
    )


@plans.command("set")
@simulated_option
@judged_option
@click.option(
    "--percentage",
    metavar="P",
    callback=_read_percentage,
    help="Bill the operator's models at this share of the billing price, as 40%, or `off`.",
)
@click.option("--minimum", metavar="DOLLARS", callback=_read_dollars, help="Due a month at least. 0 is none.")
@click.option(
    "--invoice-price",
    "prices",
    metavar="MODEL=IN,CACHED,OUT",
    multiple=True,
    callback=_read_invoice_prices,
    help="What the workspace pays for a current model, or MODEL=off. May be repeated.",
)
@workspace_option
@json_option
def set_plan(percentage: str | None, minimum: str | None, prices: list[Any], **given: object) -> None:
    """Put a plan in force, which answers the workspace's request. For the operator.

    What is left out stays as it is. Allowances cover all of this month, and billing terms apply from now.
    """
    document = f"""mutation($workspace: ID, $simulated: LimitInput, $judged: LimitInput, $billing: BillingInput) {{
      setPlan(workspace: $workspace, simulated: $simulated, judged: $judged, billing: $billing) {{
        ... on Plan {{ {PLAN} }} {REFUSAL} }} }}"""
    terms = {"ends": True} if percentage == OFF else {"percentage": percentage}
    billing = terms | {"monthlyMinimum": minimum, "invoicePrices": prices}
    plan = Client.from_environment().ask(document, given | {"billing": billing})
    whose = given["workspace"] or "your own workspace (for another, give --workspace)"
    show(plan, f"In force for {whose}.", *_describe(plan))


def _describe(plan: dict[str, Any]) -> Iterator[str]:
    yield f"Conversations a month: {limit(plan['simulated'])} simulated, {limit(plan['judged'])} judged."
    if plan["percentage"] is None:
        yield "No inference billing."
    else:
        minimum = f", and at least {cents(plan['monthlyMinimum'])} a month" * bool(
            Decimal(plan["monthlyMinimum"])
        )
        yield f"The operator's models are billed at {percent(plan['percentage'])} of the billing price{minimum}."
    for price in plan["invoicePrices"]:
        rates = f"{describe_rates(price)}, per million tokens"
        yield f"Invoice price of {price['enteredAt'][:10]} for {price['model']}: {rates}."


def _describe_request(asked: dict[str, Any]) -> str:
    return f"Waiting for the operator since {moment(asked['createdAt'])}: {_wishes(asked)}"


def _wishes(asked: dict[str, Any]) -> str:
    wishes = [f"{limit(asked[name]['conversations'])} {name}" for name in ALLOWANCES if asked[name]]
    wishes += ["inference billing"] * asked["inferenceBilling"]
    wishes += [f"an invoice price for {asked['invoicePriceFor']}"] * bool(asked["invoicePriceFor"])
    return "; ".join(filter(None, [", ".join(wishes), asked["note"]]))
