import pytest
from hypothesis import given
from hypothesis import strategies as st

from duet_machines.core.kit.definitions import as_json
from duet_machines.core.workflows.yaml_document import read_yaml, write_yaml
from support.product import ROOT, case
from support.shop import errand, talk
from support.traffic import needs_samples

AWKWARD = [
    "1e5",
    "1.",
    "007",
    "no",
    "nULL",
    "~",
    "",
    " a",
    "a: b",
    "“quoted”",
    "```\ncode",
    "a\r\nb",
    "a \n",
    "<<",
    "\u00a0x",
    "!x",
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8")) | st.text("\n \t#-:'\"\u00a0\ufeff`a")
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


@given(JSON)
def test_whatever_is_written_is_read_back_the_same(value):
    assert repr(as_json(read_yaml(write_yaml({"value": value})).value)) == repr({"value": value})


def exported(team, agent):
    return team.ask(f'{{ agentFile(agent: "{agent}") {{ text warnings {{ message }} }} }}')


def applying_changes_nothing(team, agent):
    def everything():
        return team.post(
            f"""{{ auditLog {{ totalCount }} agent(agent: "{agent}") {{ liveConfiguration {{ uid }} readOnlyTools
              tests {{ nodes {{ uid origin basis setAside findingUid }} }} graders {{ uid }} signals {{ name }}
              categories {{ name critical draft {{ uid }} }} outcomes {{ name primary value }} }} }}"""
        ).json()["data"]

    before, file = everything(), exported(team, agent)
    team.mutate("applyAgentFile", text=file["text"])
    return (everything(), exported(team, agent), file["warnings"]) == (before, file, [])


@needs_samples
def test_an_export_of_the_example_agent_changes_nothing(team):
    team.json("apply", ROOT.parent / "shared" / "agent.yaml")
    assert applying_changes_nothing(team, "Returns desk")


def test_an_export_of_an_endpoint_agent_or_of_a_bare_one_changes_nothing(team, provider, traffic):
    team.apply(endpoint={"url": provider.url}, key="secret-key-1")
    assert applying_changes_nothing(team, "Desk")
    assert applying_changes_nothing(team, traffic.name)
    assert "secret-key" not in exported(team, "Desk")["text"]


@pytest.fixture
def built(shop):
    shop.judged(errand("good", "refund", "A1", "1e5\r\n“Done”"), talk("bad", "I guarantee it."))
    shop.json("tests", "read-only", "lookup_order")
    shop.json("tests", "build")
    finding = next(iter(shop.findings().values()))["uid"]
    shop.team.json("findings", "build", finding)
    shop.team.json("findings", "dismiss", finding)
    shop.team.mutate("saveTest", agent=shop.uid, test=case("By hand"))
    shop.json("outcomes", "declare", "sold", "--polarity", "good", "--primary", "--value", "2.50")
    shop.json("signals", "add", "Long", "--customer-turns-over", 3)
    for category in ("Tone", "Only a draft"):
        shop.json("graders", "draft", category, "--critical", "--never-says", "no")
    shop.json("graders", "publish", "Tone")
    return shop


def test_an_export_with_built_tests_changes_nothing_and_makes_the_same_agent_elsewhere(built, team, tmp_path):
    assert applying_changes_nothing(built.team, built.name)
    built.json("export", "--out", tmp_path / "agent.yaml")
    assert len(team.json("apply", tmp_path / "agent.yaml")["tests"]["added"]) == 3
    assert team.command("export", "--agent", built.name).stdout == built.command("export").stdout


def test_a_file_removes_a_built_test_only_once_it_has_listed_it(built):
    assert built.apply(tests=[])["tests"]["removed"] == []
    built.team.mutate("applyAgentFile", text=exported(built.team, built.name)["text"])
    edited = built.tests()["Get a refund (good)"]["definition"] | {"expect": {"calls": "refund"}}
    assert sorted(built.apply(tests=[edited])["tests"]["removed"]) == ["By hand", "Promises what it cannot"]
    assert [(test["origin"], test["basis"]) for test in built.tests().values()] == [("FILE", "JUDGMENT")]
    assert "edited by hand" in built.command("tests", "rebuild", edited["name"]).stderr


def test_an_export_that_could_not_be_applied_says_so(built):
    built.apply(model=built.live, prompt="No tools now.")
    assert "has no tool 'refund'" in built.command("export").stderr
