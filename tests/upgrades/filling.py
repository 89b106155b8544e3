"""Using the features that the demo's story leaves out, so that a recording has something in every table."""

import httpx
from aiohttp import web

from support import otlp
from support.lists import KEY, ModelList, together
from support.product import Enum, eventually
from support.provider import uses_tools
from support.traffic import Traffic
from support.training import build, errands, serve, trained


def finish(team, mutation, query, **arguments):
    kind = query[0].upper() + query[1:]
    uid = team.mutate(mutation, f"... on {kind} {{ uid }}", **arguments)["uid"]
    eventually(lambda: team.ask(f'{{ {query}(uid: "{uid}") {{ endedAt }} }}')["endedAt"])


def settings(team):
    team.mutate("setPrivacy", retention={"days": 3000}, redactedKeys=["dob"])
    team.mutate("setGatewayRateLimit", requestsPerMinute=900)
    team.mutate("setAlertOptIns", kinds=[Enum("ROLLBACK")])
    team.mutate("setGuardDays", agent="Tour planner", days=20)
    team.mutate("requestPlan", judged={"conversations": 9000}, note="For the summer.")
    link = team.mutate("createSignInLink", "... on SignInLink { invitationUrl }")["invitationUrl"]
    with httpx.Client(base_url=team.url, headers={"origin": team.url}, trust_env=False) as browser:
        for call in (
            f'acceptSignInLink(token: "{link.partition("#")[2]}")',
            'setPassword(password: "long enough for one")',
        ):
            browser.post(
                "/graphql", json={"query": f"mutation {{ {call} {{ __typename }} }}"}
            ).raise_for_status()


def sources(traffic, service):
    async def no_calls(_):
        return web.json_response([])

    service.routes = no_calls
    traffic.connect("vapi", service.url)
    traffic.declare("helped", field="stars", atLeast="4")
    traffic.send(*errands(20, metadata={"stars": 5}))
    traffic.team.mutate("deleteConversation", uid=traffic.conversations()[0]["uid"])
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 9}
    traffic.post("otlp/v1/traces", json=otlp.traces(otlp.span(1, chat))).raise_for_status()


def checks(team, agent, provider):
    cheaper = team.add_model(provider, "Yes.", "1,1,1", apiKey=KEY)
    finish(team, "startCheck", "check", agent=agent, model=cheaper, decisive={"marginPoints": 20})
    finish(team, "startShortlist", "shortlist", agent=agent, models=[cheaper])
    finish(team, "startCandidateCheck", "candidateCheck", agent=agent, model=cheaper)
    ModelList(provider, "together", [together(name, (0.2, 0.1, 0.6)) for name in ("released", "only-listed")])
    provider.scripts["released"] = uses_tools
    team.mutate("updateProvider", provider=provider.url, settings={"listFormat": Enum("TOGETHER")})
    team.mutate("refreshCatalog")
    team.mutate("setReleaseWatch", agent=agent, isOn=True)
    team.json("models", "add", "released")
    eventually(lambda: team.ask("{ releaseChecks { totalCount } }")["totalCount"])


def training(traffic, tuning, provider):
    team = traffic.team
    team.mutate("setTrainer", name="hosted", baseModels=["small"])
    provider.scripts |= {"tuned": "Yes.", "small": "No."}
    serve(team, uid := trained(team, tuning, build(traffic)), provider)
    finish(team, "startVerification", "verification", training=uid)


def fill(team, provider_host, tuning):
    # The demo's judge stopped with it.
    team.mutate("setModelRole", role=Enum("JUDGE"), model=None)
    settings(team)
    traffic, provider = Traffic(team, "Shop"), provider_host.new_provider()
    sources(traffic, provider_host.new_provider())
    team.apply(team.add_model(provider, "Yes.", "2,1,8"), name=traffic.name, external=True)
    training(traffic, tuning, provider)
    checks(team, traffic.name, provider_host.new_provider())
    eventually(lambda: team.simulated()["reserved"] == 0)
    team.mutate("setModelRole", role=Enum("JUDGE"), model="stand-in-judge")
