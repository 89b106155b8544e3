"""`models` and `providers`."""

from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure
from ..options import json_option, key_option, price_option
from ..output import moment, remark, show, table, tell

TIER = "aboveInputTokens input cachedInput output"
PRICE = f"origin effectiveAt tiers {{ {TIER} }}"
MODEL = f"uid name servedAs probedAt operatorServed provider {{ name }} listPrice {{ {PRICE} }}"
CATALOG = f"query($after: String) {{ models(after: $after) {{ nodes {{ {MODEL} }} {PAGE_INFO} }} }}"
PROVIDER = """uid name baseUrl isOn hasStoredKey keyVariable concurrency timeoutSeconds
  listFormat listReadAt listFailedAt listError"""
PROVIDERS = f"query($after: String) {{ providers(after: $after) {{ nodes {{ {PROVIDER} }} {PAGE_INFO} }} }}"
LIST_FORMATS = ("openai", "google", "together", "together_v1", "none")
NO_LISTS = "No provider that is on has a list to read. See `duetmachines providers list`."
ROLES = ("judge", "simulator", "verifier")
# The server bounds the probe, and the reading of a list, by the provider's timeout. This only has to outlast it.
PROBE_SECONDS = 3600

concurrency_option = click.option(
    "--concurrency", type=int, help="Calls to the provider at once, over all workers."
)
timeout_option = click.option(
    "--timeout", type=int, metavar="SECONDS", help="How long the provider may take over a call."
)


@click.group()
def models() -> None:
    """The catalog. Anyone may list it, and the operator changes it."""


@models.command("add")
@click.argument("name")
@click.option(
    "--base-url", metavar="URL", help="An OpenAI-compatible API root, as in http://localhost:11434/v1."
)
@click.option(
    "--provider", help="In place of a URL: openai, google, anthropic, together or one already added."
)
@click.option("--served-as", metavar="NAME", help="The provider's name for the model, if it differs.")
@key_option
@price_option
@concurrency_option
@timeout_option
@click.option("--skip-tool-probe", is_flag=True, help="Add it without seeing it call a tool.")
@json_option
def add_command(
    name: str,
    base_url: str | None,
    provider: str | None,
    served_as: str | None,
    api_key: str | None,
    price: dict[str, str] | None,
    concurrency: int | None,
    timeout: int | None,
    skip_tool_probe: bool,
) -> None:
    """Add a model, or update the one of that name. For one in `models listed`, the name is enough.

    A new model is a release, and every agent that watches releases is checked on it.
    """
    client = Client.from_environment()
    before = {each["name"]: each["uid"] for each in client.each(CATALOG)}
    if not skip_tool_probe:
        remark(f"Asking {name} to call a tool.")
    model = add_model(
        client,
        name=name,
        baseUrl=base_url,
        provider=provider,
        servedAs=served_as,
        price=price,
        skipToolProbe=skip_tool_probe,
        settings={"apiKey": api_key, "concurrency": concurrency, "timeoutSeconds": timeout},
    )
    lines = [f"{model['name']} is in the catalog, served by {model['provider']['name']}."]
    if name in before and before[name] != model["uid"]:
        lines.append(
            "It replaces a model of that name that was served elsewhere, whose prices and checks do not carry over."
        )
    if model["listPrice"]:
        origin = (
            "your price"
            if model["listPrice"]["origin"] == "OPERATOR"
            else "the published price for that name"
        )
        lines.append(f"Dollars per million input, cached and output tokens: {_price(model)} ({origin}).")
    else:
        lines.append(
            "It has no list price, so its cost reads unknown. Add it again with --price to give one."
        )
    show({"model": model}, *lines)


def add_model(client: Client, **model: Any) -> Any:
    document = f"""mutation($model: AddModelInput!) {{
      addModel(model: $model) {{ ... on Model {{ {MODEL} }} {REFUSAL} }} }}"""
    return client.ask(document, {"model": model}, PROBE_SECONDS)


@models.command("list")
@json_option
def list_models() -> None:
    """List the catalog."""
    found = list(Client.from_environment().each(CATALOG))
    rows = [
        [
            m["name"],
            (m["provider"] or {}).get("name", ""),
            _price(m),
            moment(m["probedAt"]) or "skipped",
            "yes" * m["operatorServed"],
        ]
        for m in found
    ]
    headings = ["Model", "Provider", "$ per million: in, cached, out", "Tool probe", "Served"]
    show(
        {"models": found}, table(headings, rows, empty="The catalog is empty. See `duetmachines models add`.")
    )


@models.command()
@json_option
def listed() -> None:
    """List the models that providers offer and the catalog does not hold yet."""
    document = f"""query($after: String) {{ listedModels(after: $after) {{
      nodes {{ name providerName firstSeenAt lastSeenAt shutdownDate price {{ {TIER} }} }} {PAGE_INFO} }} }}"""
    client = Client.from_environment()
    found = list(client.each(document))
    try:
        lists = [p for p in client.each(PROVIDERS) if p["isOn"] and p["listFormat"] != "NONE"]
        state = [_describe_list(provider) for provider in lists] or [NO_LISTS]
    except Failure as failure:
        if failure.code != "FORBIDDEN":
            raise
        lists, state = None, [f"Last read {moment(max(m['lastSeenAt'] for m in found))}."] if found else []
    rows = [
        [
            m["name"],
            m["providerName"] or "",
            m["firstSeenAt"][:10],
            m["shutdownDate"] or "",
            _tiers([m["price"]]) if m["price"] else "",
        ]
        for m in found
    ]
    headings = ["Model", "Provider", "First seen", "Shutdown", "$ per million: in, cached, out"]
    advice = ["None can be checked until the operator runs `duetmachines models add NAME`."] if found else []
    empty = "No provider is known to list a model that the catalog lacks."
    show({"models": found, "providers": lists}, table(headings, rows, empty=empty), *advice, *state)


@models.command()
@click.option("--provider", help="Read only this provider's list, by its name or base URL.")
@json_option
def refresh(provider: str | None) -> None:
    """Read providers' lists now, and bring published prices up to date."""
    document = f"""mutation($provider: String) {{ refreshCatalog(provider: $provider) {{
      ... on CatalogRefresh {{ providers {{ {PROVIDER} }}
        priceChanges {{ model {{ {MODEL} }} before {{ {PRICE} }} after {{ {PRICE} }} }} }} {REFUSAL} }} }}"""
    refreshed = Client.from_environment().ask(document, {"provider": provider}, PROBE_SECONDS)
    lists = refreshed["providers"]
    lines = [_describe_list(each) for each in lists if not each["listError"]] if lists else [NO_LISTS]
    lines += [_describe_change(each) for each in refreshed["priceChanges"]] or ["No published price changed."]
    if failed := [_describe_list(each) for each in lists if each["listError"]]:
        tell(*lines)
        remedy = "Nothing was removed. Check the key and the list format, with `duetmachines providers set`."
        raise Failure("CONNECTION_FAILED", " ".join(failed), remedy)
    show(refreshed, *lines)


@models.command()
@click.argument("name")
@click.option("--stop", is_flag=True, help="Stop serving it. Rollouts that use it return to passthrough.")
@json_option
def serve(name: str, stop: bool) -> None:
    """Offer a catalog model as a candidate, on your key, to workspaces whose plan has inference billing."""
    document = f"""mutation($name: String!, $isServed: Boolean!) {{
      setModelServed(name: $name, isServed: $isServed) {{ ... on Model {{ {MODEL} }} {REFUSAL} }} }}"""
    model = Client.from_environment().ask(document, {"name": name, "isServed": not stop})
    show({"model": model}, f"{model['name']} is {'no longer' if stop else 'now'} served.")


@models.command("remove")
@click.argument("name")
@json_option
def remove_model(name: str) -> None:
    """Take a model out of the catalog. Past checks keep it."""
    document = (
        f"mutation($name: String!) {{ removeModel(name: $name) {{ ... on Model {{ uid name }} {REFUSAL} }} }}"
    )
    model = Client.from_environment().ask(document, {"name": name})
    show({"model": model}, f"Removed {model['name']}.")


@models.command()
@click.option("--judge", metavar="MODEL", help="Fills every role that has no model of its own.")
@click.option("--simulator", metavar="MODEL", help="Plays customers and tools.")
@click.option("--verifier", metavar="MODEL", help="Rules on rubrics.")
@json_option
def roles(**chosen: str | None) -> None:
    """Show or choose the models that simulate and verify. An empty name undoes a choice."""
    client = Client.from_environment()
    document = f"""mutation($role: ModelRole!, $model: String) {{
      setModelRole(role: $role, model: $model) {{ __typename {REFUSAL} }} }}"""
    for role, name in chosen.items():
        if name is not None:
            client.ask(document, {"role": role.upper(), "model": name or None})
    now = client.ask(f"{{ modelRoles {{ {' '.join(ROLES)} }} }}")
    show(now, table(["Role", "Model"], [[role, now[role] or "none"] for role in ROLES]))


@click.group()
def providers() -> None:
    """Where models are served. For the operator."""


@providers.command("list")
@json_option
def list_providers() -> None:
    """List providers, and whether each is on."""
    found = list(Client.from_environment().each(PROVIDERS))
    show({"providers": found}, _providers_table(found))


@providers.command("set")
@click.argument("provider")
@key_option
@concurrency_option
@timeout_option
@click.option(
    "--list-format",
    type=click.Choice(LIST_FORMATS),
    help="Whose API its list of models follows. With none, no list is read.",
)
@json_option
def set_provider(
    provider: str, api_key: str | None, concurrency: int | None, timeout: int | None, list_format: str | None
) -> None:
    """Change a provider's key, limits or list format. PROVIDER is its name or its base URL."""
    document = f"""mutation($provider: String!, $settings: ProviderSettingsInput!) {{
      updateProvider(provider: $provider, settings: $settings) {{ ... on Provider {{ {PROVIDER} }} {REFUSAL} }} }}"""
    settings = {
        "apiKey": api_key,
        "concurrency": concurrency,
        "timeoutSeconds": timeout,
        "listFormat": list_format and list_format.upper(),
    }
    changed = Client.from_environment().ask(document, {"provider": provider, "settings": settings})
    show({"provider": changed}, _providers_table([changed]))


def _providers_table(found: list[dict[str, Any]]) -> Any:
    rows = [
        [
            p["name"],
            "on" if p["isOn"] else f"off: set {p['keyVariable']}",
            p["concurrency"],
            f"{p['timeoutSeconds']} s",
            p["listFormat"].lower() + (", failing" if p["listError"] else ""),
        ]
        for p in found
    ]
    return table(["Provider", "State", ">Concurrency", ">Timeout", "List"], rows)


def _describe_list(provider: dict[str, Any]) -> str:
    read = f"read {moment(provider['listReadAt'])}" if provider["listReadAt"] else "not read yet"
    failure = f" The try at {moment(provider['listFailedAt'])} failed. {provider['listError']}"
    return f"{provider['name']}: {read}.{failure if provider['listError'] else ''}"


def _describe_change(change: dict[str, Any]) -> str:
    model, before = change["model"], _tiers(change["before"]["tiers"]) if change["before"] else "unknown"
    outranked = " Your own price still applies." if model["listPrice"]["origin"] == "OPERATOR" else ""
    return f"The published price of {model['name']} is {_tiers(change['after']['tiers'])} (was {before}).{outranked}"


def _price(model: dict[str, Any]) -> str:
    return _tiers(model["listPrice"]["tiers"]) if model["listPrice"] else "unknown"


def _tiers(tiers: list[dict[str, Any]]) -> str:
    return "; ".join(
        (f"above {tier['aboveInputTokens']:,} tokens " if tier["aboveInputTokens"] else "")
        + f"{tier['input']}, {tier['cachedInput'] or tier['input']}, {tier['output']}"
        for tier in tiers
    )
