"""Fix proofs: reading one, and telling what came of it."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from .cards import check_card, p_value, score
from .duetmachines import PAGE_INFO, VERDICT_EXITS, Client, Failure
from .following import describe_reservation, follow, follow_or_cancel, require_finished
from .output import remark, show, table, text, words
from .results import RESULT, RUN, lift_tallies, read_check

READ = f"""query($uid: ID!) {{ fixProof(uid: $uid) {{ {RUN} verdict reasons finding {{ uid title }} checkUid
  freshCheck {{ uid }} freshCheckRefusal sides {{ model {{ name }} }}
  patches {{ number reason advice diff configuration {{ uid number }} }} }} }}"""
TESTS = f"""query($uid: ID!, $after: String) {{ fixProof(uid: $uid) {{ patches {{ tests(first: 200, after: $after) {{
  nodes {{ name isTarget effect p before {RESULT} after {RESULT} }} {PAGE_INFO} }} }} }} }}"""
FRESH_CHECK = "query($uid: ID!) { fixProof(uid: $uid) { freshCheck { uid } } }"
COLOURS = {"PROVEN": "green", "NOT_PROVEN": "red", "+": "green", "-": "red", "@": "dim"}


def report_proof(client: Client, uid: str, *, to_the_end: bool, is_ours: bool = False) -> int:
    """Exits 1 if it is not proven, and Make it pass as its fresh check does. Ctrl-C cancels that if it `is_ours`."""
    named = {"uid": uid}
    if to_the_end and (fresh := client.ask(FRESH_CHECK, named)["freshCheck"]):
        remark("A patch is proven. It now faces a fresh check against live.")
        (follow_or_cancel if is_ours else follow)(client, "check", fresh["uid"])
    proof = client.ask(READ, named)
    if to_the_end:
        require_finished(proof, "fixProof")
    proof["replays"], proof["model"] = proof.pop("progress")["done"], proof.pop("sides")[0]["model"]
    for index, patch in enumerate(proof["patches"]):
        patch["tests"] = lift_tallies(list(client.each(TESTS, named, "patches", index, "tests")))
    check = proof["freshCheck"] = proof["freshCheck"] and read_check(client, proof["freshCheck"]["uid"])
    if to_the_end and check:
        require_finished(check, "check")
    if to_the_end and proof["freshCheckRefusal"]:
        raise Failure(
            "NOT_CHECKED",
            f"A patch is proven, but its fresh check could not start. {proof['freshCheckRefusal']}",
            f"The patch is kept: see `duetmachines fixes show {uid}`, and `fixes check` to try again.",
        )
    show(proof, *_describe(proof))
    if not to_the_end:
        return 0
    return VERDICT_EXITS[check["verdict"]] if check else int(proof["verdict"] == "NOT_PROVEN")


def _describe(proof: dict[str, Any]) -> Iterator[RenderableType]:
    state = proof["verdict"] or proof["status"]
    aim = (
        f"a fix of “{proof['finding']['title']}”"
        if proof["finding"]
        else f"a prompt for {proof['model']['name']}"
    )
    yield text(
        f"{words(state).upper()}: {aim}, on {proof['agent']['name']}", f"bold {COLOURS.get(state, '')}"
    )
    yield from [*proof["reasons"], *filter(None, [proof["error"]])]
    if proof["patches"]:
        yield from _describe_patch(proof["patches"][-1])
    yield ""
    yield f"{proof['uid']}: {describe_reservation(proof)}."
    if proof["freshCheck"]:
        yield ""
        yield check_card(proof["freshCheck"])
    if proof["freshCheckRefusal"]:
        yield f"Its fresh check could not start. {proof['freshCheckRefusal']}"
        yield f"To try again: duetmachines fixes check {proof['uid']}"
    if proof["verdict"] == "PROVEN":
        yield f"To add the patch as a configuration: duetmachines fixes apply {proof['uid']}"


def _describe_patch(patch: dict[str, Any]) -> Iterator[RenderableType]:
    yield ""
    yield f"Patch {patch['number']}. {patch['reason'] or ''}".strip()
    if patch["advice"]:
        yield from ("", patch["advice"])
        return
    yield from (text(line, COLOURS.get(line[:1], "")) for line in patch["diff"].splitlines())
    rows = [
        [test["name"], score(test["before"]), score(test["after"]), p_value(test["p"]), words(test["effect"])]
        for test in patch["tests"]
    ]
    yield ""
    yield table(["Test", ">Unpatched", ">Patched", ">p", "Effect"], rows, empty="Its replays are under way.")
    for test in patch["tests"]:
        if test["effect"] not in ("IMPROVED", "HELD") and test["after"]["reason"]:
            yield f"{test['name']}: {test['after']['reason']} ({test['after']['replayUid']})"
