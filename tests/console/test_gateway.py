import re
import sys

import httpx
from playwright.sync_api import expect

from support.billing import Billed
from support.console import MARKUP, as_role, paste
from support.gateway import PATH, UPSTREAM_KEY, user
from support.product import eventually
from support.provider import error


def secret_shown(visitor):
    secret = visitor.dialog.locator("pre").filter(has_text="duet_gw_").inner_text()
    visitor.click("Done")
    return secret


def test_an_owner_connects_the_gateway_and_manages_its_models_keys_and_limit(
    team, traffic, provider, visit, tmp_path
):
    def status_with(key):
        headers = {"authorization": f"Bearer {key}", "duet-conversation-id": "c"}
        body = {"messages": [user("Hi")]}
        return httpx.post(team.url + PATH, json=body, headers=headers, trust_env=False).status_code

    provider.scripts.update(current="Hello", cheap="Hi", broken=lambda _: error(404, "No such model"))
    owner = visit(team, f"/agents/{traffic.uid}/rollout")
    owner.follow("Set up the gateway")
    price = {"Input": "2.50", "Cached input": "1.25", "Output": 10}
    owner.fill({"Base URL": provider.url, "Model": "current", "API key": UPSTREAM_KEY, **price})
    owner.fill({"Requests a minute": 600})
    owner.inspect("gateway-connect")
    owner.click("Connect")
    first = secret_shown(owner)
    eventually(lambda: status_with(first) == 200)
    current, candidate = owner.section("Current model"), owner.section("Candidate")
    owner.sees("$2.50 input, $1.25 cached, $10.00 output", current)
    printing = f"{owner.snippet('Python')}\nprint(answer.choices[0].message.content)"
    assert paste(printing, tmp_path, into=[sys.executable], DUET_GATEWAY_KEY=first) == "Hello\n"
    owner.click("curl")
    assert '"Hello"' in paste(owner.snippet("curl"), tmp_path, DUET_GATEWAY_KEY=first)
    owner.click("JavaScript")
    owner.sees(f'baseURL: "{team.url}/api/gateway/v1"', owner.section("Your client"))

    owner.click("Set a candidate")
    owner.fill({"Base URL": provider.url, "Model": "broken", "Input": 1, "Output": 1})
    owner.click("Save")
    owner.click("Try it", candidate)
    owner.click("Send a request")
    owner.sees("No such model", owner.dialog)
    owner.click("Cancel")
    owner.click("Replace", candidate)
    owner.fill({"Base URL": provider.url, "Model": "cheap", "Input": "0.15", "Output": "0.6"})
    owner.click("Save")
    owner.sees("cheap", candidate)
    owner.click("Edit", candidate)
    owner.dialog.get_by_text("Timeouts and headers").click()
    owner.fill({"Cached input": "0.075", "Timeout (s)": 30})
    owner.inspect("gateway-edit")
    owner.click("Save")
    owner.sees("$0.15 input, $0.075 cached, $0.60 output", candidate)
    owner.sees("30 s to answer, 30 s idle", candidate)
    owner.click("Try it", candidate)
    owner.click("Send a request")
    owner.sees("reported its usage")
    owner.click("Done")

    owner.click("Set the limit")
    owner.fill({"Requests a minute": 1200})
    owner.click("Save")
    owner.sees("1,200 requests a minute")
    owner.click("Create a key")
    owner.fill({"Name": MARKUP})
    owner.click("Create")
    second = secret_shown(owner)
    owner.click("Revoke", owner.row("Gateway key"))
    owner.click("Revoke")
    eventually(lambda: (status_with(first), status_with(second)) == (401, 200))
    owner.sees("Your plan has no inference billing")
    owner.inspect("gateway")
    assert not {first, second, UPSTREAM_KEY} & set(re.findall(r"[\w/-]+", owner.page.content()))

    member = visit(as_role(team, "MEMBER"), f"/agents/{traffic.uid}/rollout/gateway")
    member.sees("This is for owners and admins", member.section("Keys"))
    expect(member.section("Candidate").get_by_role("button")).to_have_count(0)
    owner.click("Remove", candidate)
    owner.click("Remove")
    owner.sees("There is no candidate yet")


def test_a_served_candidate_shows_its_terms_and_is_not_promoted(
    duet, provider_host, duet_database_url, visit
):
    with Billed(duet, provider_host, duet_database_url) as billed:
        billed.plan("40")
        owner = visit(billed.team, f"/agents/{billed.uid}/rollout/gateway")
        owner.sees("The catalog's list price, dated", owner.section("Models that the operator serves"))
        owner.click("Choose a served model")
        owner.fill({"Model": billed.served})
        owner.click("Make it the candidate")
        owner.sees("$1.00 input, $0.50 cached, $4.00 output", owner.section("Candidate"))
        owner.click("Edit", owner.section("Candidate"))
        owner.fill({"Timeout (s)": 45})
        owner.click("Save")
        owner.sees("45 s to answer")
        owner.inspect("gateway-served")
        billed.move("full")
        owner.follow("Stages and gates")
        owner.sees("stays at full and is not promoted")
        expect(owner.page.get_by_role("button", name="Promote the candidate")).to_have_count(0)


def test_the_request_log_explains_each_row_and_keeps_its_filters_in_the_address(gateway, visit):
    member = visit(
        as_role(gateway.team, "MEMBER"), f"/agents/{gateway.uid}/rollout/requests?show=no&since=no"
    )
    member.sees("No request has come through the gateway")
    gateway.ask(user([{"type": "image_url", "image_url": {"url": "data:,"}}]), conversation="picture")
    gateway.set_candidate(MARKUP, "shadow")
    gateway.ask(conversation="shop/ticket 7")
    eventually(lambda: gateway.total(shadowed=True))
    gateway.set_candidate(lambda _: error(503, "Overloaded"), "full")
    gateway.ask(conversation="rescued")
    gateway.team.mutate("setGatewayRateLimit", requestsPerMinute=1)
    gateway.settle()
    throttled = [gateway.ask(conversation="flood").status_code for _ in range(3)].count(429)
    gateway.rows(6)

    member.click("Refresh")
    member.sees(f"Throttled{throttled}Over the rate limit")
    member.sees("Overloaded", member.row("rescued"))
    member.sees("Not logged", member.row("picture"))
    link = member.main.get_by_role("link", name="shop/ticket 7")
    (uid,) = (each["uid"] for each in gateway.conversations() if each["id"] == "shop/ticket 7")
    expect(link).to_have_attribute("href", f"/agents/{gateway.uid}/traffic/{uid}")
    member.inspect("requests")
    member.click("Compare")
    member.sees("Hello", member.section("Served"))
    member.sees(MARKUP, member.section("In shadow"))
    member.inspect("requests-shadow")
    member.click("Close")

    member.fill({"Show": "Failed over", "Answered by": "Current model", "Conversation id": "rescued"})
    member.page.reload()
    expect(member.main.get_by_role("row")).to_have_count(2)
    member.fill({"To": "2020-01-01T00:00"})
    member.sees("No request matches")
    member.follow("Clear")
    member.sees("picture", member.main)
