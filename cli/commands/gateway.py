"""`gateway`."""

from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import (
    agent_option,
    create_option,
    json_option,
    latest_option,
    price_option,
    time_option,
)
from ..output import dollars, moment, percent, show, table, words
from ..upstreams import (
    UPSTREAM,
    arm_option,
    describe,
    describe_rates,
    new_upstream,
    settings_input,
    settings_options,
    upstream_options,
)
from . import serve
from .agents import agent_uid_of

NEW_KEY = f"... on NewGatewayKey {{ baseUrl key: secret gatewayKey {{ uid name }} }} {REFUSAL}"
FIGURES = "outcome status inputTokens cachedTokens outputTokens cost latencyMs error upstream { model }"
REQUEST = f"""uid startedAt conversationId count stage arm streamed firstTokenMs failedOver failoverCause failoverCost
  notLogged {FIGURES} shadow {{ {FIGURES} }}"""
BILLING = """query($agent: String!) { billingTerms(agent: $agent) {
  percentage whyNoPrice price { origin dated tiers { aboveInputTokens input cachedInput output } } } }"""
OUTCOMES = ["answered", "failed", "cancelled", "interrupted", "throttled", "lost"]
SNIPPET = """client = OpenAI(base_url="{}", api_key=os.environ["DUET_GATEWAY_KEY"])
client.chat.completions.create(..., extra_headers={{"Duet-Conversation-Id": conversation_id}})"""

RPM_HELP = "The workspace's requests a minute, over all its agents."


@click.group()
def gateway() -> None:
    """Put Duet in front of an agent's model, and see its requests."""


@gateway.command()
@agent_option
@create_option
@upstream_options
@click.option("--rpm", type=int, help=f"{RPM_HELP} Needed the first time.")
@json_option
def connect(agent: str, create: bool, rpm: int | None, **given: Any) -> None:
    """Set the agent's current model, and make a gateway key. Earlier keys stay valid."""
    client, upstream = Client.from_environment(), new_upstream(**given)
    document = f"""mutation($agent: String!, $upstream: UpstreamInput!, $rpm: Int) {{
      connectGateway(agent: $agent, upstream: $upstream, requestsPerMinute: $rpm) {{ {NEW_KEY} }} }}"""
    made = client.ask(
        document, {"agent": agent_uid_of(client, agent, create), "upstream": upstream, "rpm": rpm}
    )
    current = describe(_rollout(client, agent)["incumbent"])
    _show_key(
        made,
        current,
        "",
        SNIPPET.format(made["baseUrl"]),
        "",
        "`duetmachines gateway check` tries the model.",
    )


def _rollout(client: Client, agent: str) -> dict[str, Any]:
    document = f"""query($agent: String!) {{ agent(agent: $agent) {{
      rollout {{ stage share incumbent {{ {UPSTREAM} }} candidate {{ {UPSTREAM} }} }} }} }}"""
    rollout = client.ask(document, {"agent": agent})["rollout"]
    return rollout or dict.fromkeys(["stage", "share", "incumbent", "candidate"])


def _show_key(made: dict[str, Any], *more: str) -> None:
    result = {"baseUrl": made["baseUrl"], "key": made["key"], "keyUid": made["gatewayKey"]["uid"]}
    show(result, f"Base URL: {made['baseUrl']}", f"Gateway key, shown this once: {made['key']}", *more)


@gateway.command("show")
@agent_option
@json_option
def show_gateway(agent: str) -> None:
    """Show the stage, the upstreams and the rate limit."""
    client = Client.from_environment()
    rollout = _rollout(client, agent)
    settings = client.ask("{ gatewaySettings { baseUrl requestsPerMinute } }")
    rpm = settings["requestsPerMinute"]
    share = f", {float(rollout['share'] or 0):g}% to the candidate" if rollout["stage"] == "SPLIT" else ""
    billing = client.ask(BILLING, {"agent": agent})
    show(
        settings | rollout | {"billing": billing},
        f"Base URL: {settings['baseUrl']}",
        f"Rate limit: {rpm:,} requests a minute"
        if rpm
        else "Rate limit: not set, so every request answers 503",
        f"Stage: {words(rollout['stage'] or 'not connected')}{share}",
        *(describe(upstream) for upstream in (rollout["incumbent"], rollout["candidate"]) if upstream),
        *[_describe_billing(billing)]
        * bool(rollout["incumbent"] and (billing["price"] or billing["percentage"])),
    )


def _describe_billing(billing: dict[str, Any]) -> str:
    if (price := billing["price"]) is None:
        return f"Billing price: none. {billing['whyNoPrice']}"
    tiers = "; above ".join(
        f"{tier['aboveInputTokens']:,} input tokens, " * bool(tier["aboveInputTokens"]) + describe_rates(tier)
        for tier in price["tiers"]
    )
    share = (
        f"The operator's models are billed at {percent(billing['percentage'])} of it."
        if billing["percentage"]
        else "The plan has no inference billing."
    )
    return f"Billing price: {tiers} ({words(price['origin'])} price of {price['dated'][:10]}).\n  {share}"


@gateway.command("set")
@agent_option
@arm_option
@price_option
@settings_options
@json_option
def set_upstream(agent: str, arm: str, price: dict[str, str] | None, **settings: Any) -> None:
    """Change the current model's prices, key or timeouts. The rollout stays in its stage."""
    if price is None and all(value is None for value in settings.values()):
        raise click.UsageError("Give something to change.")
    document = f"""mutation($agent: String!, $arm: Arm!, $price: PriceInput, $settings: UpstreamSettingsInput) {{
      updateUpstream(agent: $agent, arm: $arm, price: $price, settings: $settings) {{
        ... on Upstream {{ {UPSTREAM} }} {REFUSAL} }} }}"""
    variables = {"agent": agent, "arm": arm, "price": price, "settings": settings_input(**settings)}
    changed = Client.from_environment().ask(document, variables)
    show({"upstream": changed}, describe(changed))


@gateway.command()
@agent_option
@arm_option
@json_option
def check(agent: str, arm: str) -> None:
    """Send the current model one short request, with its stored key."""
    document = f"""mutation($agent: String!, $arm: Arm!) {{ checkUpstream(agent: $agent, arm: $arm) {{
      ... on UpstreamCheck {{ seconds reportsUsage upstream {{ {UPSTREAM} }} }} {REFUSAL} }} }}"""
    checked = Client.from_environment().ask(document, {"agent": agent, "arm": arm})
    warning = "" if checked["reportsUsage"] else " It reported no usage, so its requests will have no cost."
    show(checked, f"{checked['upstream']['model']} answered in {checked['seconds']:.2f} s.{warning}")


@gateway.command()
@click.option("--rpm", type=int, required=True, help=RPM_HELP)
@json_option
def limit(rpm: int) -> None:
    """Set the workspace's rate limit."""
    document = f"""mutation($rpm: Int!) {{ setGatewayRateLimit(requestsPerMinute: $rpm) {{
      ... on GatewaySettings {{ requestsPerMinute }} {REFUSAL} }} }}"""
    show(Client.from_environment().ask(document, {"rpm": rpm}), f"The limit is {rpm:,} requests a minute.")


@gateway.command()
@agent_option
@click.option("--conversation", metavar="ID", help="Only this conversation's.")
@click.option(
    "--arm", type=click.Choice(["incumbent", "candidate"]), help="Only those that this model answered."
)
@click.option("--outcome", type=click.Choice(OUTCOMES))
@click.option("--failed-over", is_flag=True, default=None, help="Only those that the candidate failed.")
@time_option("--since", "Only from this time on.")
@time_option("--until", "Only before this time.")
@latest_option(50)
@json_option
def requests(
    agent: str, first: int, conversation: str | None, failed_over: bool | None, **where: Any
) -> None:
    """List the latest requests."""
    where |= {name: where[name] and where[name].upper() for name in ("arm", "outcome")}
    where |= {"conversationId": conversation, "failedOver": failed_over}
    document = f"""query($agent: String!, $where: GatewayRequestFilter, $first: Int!) {{
      gatewayRequests(agent: $agent, where: $where, first: $first) {{ totalCount nodes {{ {REQUEST} }} }} }}"""
    page = Client.from_environment().ask(document, {"agent": agent, "where": where, "first": first})
    found, total = page["nodes"], page["totalCount"]
    headings = ["Time (UTC)", "Conversation", "Arm", "Status", ">In", ">Out", ">Cost", ">First ms", ">All ms"]
    show(
        {"total": total, "requests": found},
        table(headings, map(_row, found), empty="No requests."),
        *dict.fromkeys(note for request in found for note in _notes(request)),
        *[f"The latest {sum(request['count'] for request in found):,} of {total:,}."] * bool(found),
    )


def _row(request: dict[str, Any]) -> list[object]:
    def number(name: str) -> str:
        return "" if request[name] is None else f"{request[name]:,.0f}"

    outcome = "" if request["outcome"] == "ANSWERED" else words(request["outcome"])
    return [
        request["startedAt"][5:19].replace("T", " "),
        request["conversationId"] or f"({request['count']:,} requests)",
        "failover" if request["failedOver"] else words(request["arm"] or ""),
        f"{request['status'] or ''} {outcome}".strip(),
        number("inputTokens"),
        number("outputTokens"),
        dollars(request["cost"]) if request["arm"] else "",
        number("firstTokenMs"),
        number("latencyMs"),
    ]


def _notes(request: dict[str, Any]) -> list[str]:
    not_logged = request["notLogged"] and f"Not logged. {request['notLogged']}"
    notes = (request["failoverCause"], request["error"], not_logged)
    return [f"{request['conversationId']}: {note}" for note in notes if note]


@gateway.group()
def keys() -> None:
    """Manage an agent's gateway keys."""


@keys.command("create")
@agent_option
@click.option("--name", default="Gateway key", help="What it is for.")
@json_option
def create_key(agent: str, name: str) -> None:
    """Make another key."""
    document = f"""mutation($agent: String!, $name: String!) {{
      createGatewayKey(agent: $agent, name: $name) {{ {NEW_KEY} }} }}"""
    _show_key(Client.from_environment().ask(document, {"agent": agent, "name": name}))


@keys.command("list")
@agent_option
@json_option
def list_keys(agent: str) -> None:
    """List the keys, without their secrets."""
    document = f"""query($agent: String!, $after: String) {{ agent(agent: $agent) {{ rollout {{
      keys(after: $after) {{ nodes {{ uid name hint createdAt revokedAt }} {PAGE_INFO} }} }} }} }}"""
    client, variables = Client.from_environment(), {"agent": agent}
    is_connected = _rollout(client, agent)["stage"]
    found = list(client.each(document, variables, "rollout", "keys")) if is_connected else []
    rows = [
        [k["uid"], k["name"], f"…{k['hint']}", moment(k["createdAt"]), moment(k["revokedAt"])] for k in found
    ]
    show({"keys": found}, table(["Uid", "Name", "Key", "Created", "Revoked"], rows))


@keys.command("revoke")
@click.argument("uid")
@json_option
def revoke_key(uid: str) -> None:
    """Revoke a key. Gateways refuse it within a second."""
    document = f"""mutation($uid: ID!) {{
      revokeGatewayKey(uid: $uid) {{ ... on GatewayKey {{ uid revokedAt }} {REFUSAL} }} }}"""
    show({"key": Client.from_environment().ask(document, {"uid": uid})}, f"Revoked {uid}.")


gateway.add_command(serve.gateway, "serve")
