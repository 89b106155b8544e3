from concurrent.futures import ThreadPoolExecutor

from support.product import case


def names_of_tests(team):
    return [
        test["name"]
        for test in team.ask('{ agent(agent: "Desk") { tests { nodes { name } } } }')["tests"]["nodes"]
    ]


def test_applying_a_file_again_changes_nothing(team):
    sections = {
        "graders": [{"category": "Promises", "critical": True, "expect": [{"never_says": "guarantee"}]}],
        "outcomes": [{"name": "resolved", "polarity": "good", "primary": True, "value": "2.00"}],
    }
    first = team.apply("big", **sections)
    entries = team.ask("{ auditLog { totalCount } }")
    second = team.apply("big", **sections)
    assert (first["created"], second["created"], second["liveChanged"]) == (True, False, False)
    assert (second["agent"], second["configuration"]) == (first["agent"], first["configuration"])
    assert [second[name]["unchanged"] for name in ("tests", "graders", "outcomes")] == [
        ["Greets"],
        ["Promises"],
        ["resolved"],
    ]
    assert team.ask("{ auditLog { totalCount } }") == entries

    stored = team.ask(
        '{ agent(agent: "Desk") { graders { critical publishedAt } outcomes { primary value } } }'
    )
    assert stored["outcomes"] == [{"primary": True, "value": "2.00"}]
    assert all(stored["graders"][0].values())


def test_tests_are_matched_by_name(team):
    team.apply("big", [case("Kept"), case("Edited"), case("Dropped")])
    applied = team.apply("big", [case("Kept"), case("Edited", ["Other words"]), case("New")])
    assert applied["tests"] == {
        "added": ["New"],
        "changed": ["Edited"],
        "removed": ["Dropped"],
        "unchanged": ["Kept"],
    }
    assert names_of_tests(team) == ["Kept", "Edited", "New"]


def test_a_file_leaves_alone_the_sections_it_lacks_and_the_tests_it_never_had(team):
    team.apply("big")
    team.mutate("saveTest", agent="Desk", test=case("By API"))
    team.mutate("applyAgentFile", text="{name: Desk, model: big, prompt: Changed.}")
    assert names_of_tests(team) == ["Greets", "By API"]
    team.apply("big", [])
    assert names_of_tests(team) == ["By API"]


def test_a_changed_prompt_is_a_new_configuration_and_going_back_finds_the_old_one(team):
    numbers = [team.apply("big", prompt=prompt)["configuration"]["number"] for prompt in ("A", "B", "A")]
    assert numbers == [1, 2, 1]


def test_a_variant_changes_neither_live_nor_the_tests(team):
    team.apply("big")
    team.apply("small", [case("Other")], variant=True)
    assert (
        team.ask('{ agent(agent: "Desk") { liveConfiguration { model } } }')["liveConfiguration"]["model"]
        == "big"
    )
    assert names_of_tests(team) == ["Greets"]


def test_a_file_with_a_mistake_changes_nothing(team, refused):
    team.apply("big")
    with refused("INVALID_INPUT", r"line \d+: tests\[1\].expect\[0\].never_calls"):
        team.apply("small", [case("New"), case("Wrong", expect=[{"never_calls": "missing"}])])
    assert names_of_tests(team) == ["Greets"]


def test_a_model_that_is_not_in_the_catalog_yet_is_a_warning(team, model):
    assert team.apply("big")["warnings"] == [{"field": "model", "line": 1}]
    assert team.apply(model("Yes."))["warnings"] == []


def test_applying_one_file_from_many_places_at_once_makes_one_agent(team):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: team.apply("big"), range(6)))
    assert sum(result["created"] for result in results) == 1
    assert names_of_tests(team) == ["Greets"]


def test_an_agent_keeps_its_kind(team, provider, refused):
    team.apply("big")
    with refused("CONFLICT"):
        team.apply(endpoint=provider.url)


def test_an_agent_can_be_built_without_a_file(team, refused):
    team.mutate("createAgent", name="Desk", configuration={"model": "big", "prompt": "A"})
    uid = "... on Configuration { uid }"
    added = team.mutate(
        "addConfiguration", uid, agent="Desk", configuration={"model": "small", "prompt": "A"}
    )
    live = team.mutate("makeConfigurationLive", "... on Agent { liveConfiguration { model } }", **added)
    assert live["liveConfiguration"]["model"] == "small"
    team.mutate("removeTest", **team.mutate("saveTest", "... on Test { uid }", agent="Desk", test=case()))
    assert names_of_tests(team) == []
    with refused("INVALID_INPUT", "expect: is required"):
        team.mutate("saveTest", agent="Desk", test={"name": "Bare", "customer": {"says": ["Hi"]}})


def test_odd_values_are_refused_or_stored_and_never_a_fault(team, refused):
    with refused("INVALID_INPUT", "not an http or https URL"):
        team.apply(endpoint="https://xn--a.example/")
    applied = team.apply("big", outcomes=[{"name": "free", "polarity": "good", "value": "0e999999999"}])
    assert applied["outcomes"]["added"] == ["free"]


def test_prohibitions_that_cannot_be_checked_for_slips_are_a_warning(team, provider):
    applied = team.apply(tests=[case(expect=[{"never_calls": "refnd"}])], endpoint=provider.url)
    assert [warning["field"] for warning in applied["warnings"]] == ["tools"]
