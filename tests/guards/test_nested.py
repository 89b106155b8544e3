"""Below the root fields: what only some roles may read, what is write-only, and what is another workspace's."""

import json
import re
from datetime import UTC, datetime

import pytest
from graphql import build_schema
from upgrades import survey

from guards.least_roles import NESTED, ROLES, is_below
from guards.operations import FIELD_OPERATIONS, SDL

ABOUT_THE_CALLER = ("viewer", "account")


@pytest.fixture
def ask(server):
    def post(caller, query):
        return server.client.post("/graphql", json={"query": query}, headers=server.callers[caller]).json()

    yield post
    # Reading savings brings their tallies up to date.
    server.undo()


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(survey, "MOST_OF_A_KIND", 1)
    monkeypatch.setattr(survey, "MOST_CONVERSATIONS_AN_AGENT", 1)
    monkeypatch.setattr(survey, "PAGE_SIZES", (5, 2))


def schema_for(role):
    """Without the fields that the table keeps from that role."""
    schema = build_schema(SDL)
    roots = (each for each in FIELD_OPERATIONS if each.kind == "query" and not each.is_second_case)
    guarded = {f"Query.{each.name}": each.least for each in roots}
    for place, least in (guarded | {place: least for place, (least, _) in NESTED.items()}).items():
        if is_below(role, least):
            kind, name = place.split(".")
            del schema.type_map[kind].fields[name]
    return schema


def timeless(answer, began):
    """An open month's period ends now. With no scheduler, a split's counts are stale by one more second each second."""

    def unless_now(until):
        return "" if began <= datetime.fromisoformat(until[1]) <= datetime.now(UTC) else until[0]

    return re.sub(r"[\d,]+ s\b", "", re.sub(r'"until": "([^"]*)"', unless_now, json.dumps(answer)))


def values_of(name, value):
    if isinstance(value, dict) and name in value:
        yield value[name]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from values_of(name, each)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("place", NESTED)
def test_a_guarded_field_is_refused_or_null_below_its_role(server, ask, place, role):
    least, path = NESTED[place]
    answer = ask(role, f"{{ {path.replace('$agent', json.dumps(server.first.objects['agent']))} }}")
    codes = {error["extensions"]["code"] for error in answer.get("errors", ())}
    is_shown = any(values_of(place.partition(".")[2], answer["data"]))
    assert is_shown is not is_below(role, least)
    assert codes <= (set() if is_shown else {"FORBIDDEN"})


def test_every_other_field_is_the_same_for_all_and_shows_nothing_that_is_withheld(server, ask):
    """So a field that gains a guard must be put in the table, and one that lacks its guard shows what it should not."""
    uids, began = set(), datetime.now(UTC)
    for query, answer in survey.Survey(schema_for("member"), lambda query: ask("member", query)).answers():
        # An agent that has no gateway has no status, for anyone.
        assert {error["extensions"]["code"] for error in answer.get("errors", ())} <= {"CONFLICT"}, query
        text = json.dumps(answer, ensure_ascii=False)
        assert server.withheld_in(text, "member") == set(), query
        if query.split()[1] not in ABOUT_THE_CALLER:
            assert timeless(answer, began) == timeless(ask("operator", query), began), query
        uids |= server.firsts_in(text)
    assert {
        server.first.objects[kind] for kind in ("agent", "connection", "alertChannel", "training")
    } <= uids


def test_no_field_shows_a_stranger_anything_of_another_workspace(server, ask):
    answers = survey.Survey(schema_for("owner"), lambda query: ask("stranger", query)).answers()
    text = json.dumps([answer for _, answer in answers], ensure_ascii=False)
    assert server.firsts_in(text) | server.withheld_in(text, "owner") == set()
    # A finding is listed only once it has issues, and the stranger's have none.
    unseen = {kind for kind, uid in server.second.objects.items() if uid not in text}
    assert unseen == {"finding", "otherFinding"}
