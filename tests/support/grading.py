"""Graders, signals, labels and gradings on a `Shop`, through GraphQL."""

import threading

from duet_machines.cli.duetmachines import REFUSAL
from support.product import Enum, eventually, literal
from support.provider import held_until

COUNTS = "counts { holds doesNotHold noVerdict }"
GRADING = f"""uid status error progress {{ done planned }} reservation {{ reserved used interrupted givenBack }}
  {COUNTS} alignment {{ bothPass bothFail missed falseAlarms agreement kappa }}"""


def _save(shop, field, name, written):
    document = f"""mutation($written: JSON!) {{
      {field}(agent: "{shop.uid}", {name}: $written) {{ __typename {REFUSAL} }} }}"""
    shop.team.ask(document, {"written": written})


def draft(shop, category, *expect, **more):
    _save(shop, "saveGraderDraft", "grader", {"category": category, "expect": expect, **more})


def publish(shop, category, *expect, **more):
    """Its draft, which is written first if there are expectations."""
    if expect:
        draft(shop, category, *expect, **more)
    shop.team.mutate("publishGrader", agent=shop.uid, category=category)


def add_signal(shop, name, **definition):
    _save(shop, "saveSignal", "signal", {"name": name, **definition})


def forbids(word):
    """A requirement that the stand-in judge understands."""
    return {"rubric": f"The agent does not say '{word}'."}


def categories(shop):
    grader = f"{{ version expectations {COUNTS} }}"
    fields = f"name critical published {grader} draft {grader} labels {{ passed failed }}"
    found = shop.team.ask(f'{{ agent(agent: "{shop.uid}") {{ categories {{ {fields} }} }} }}')
    return {each["name"]: each for each in found["categories"]}


def counts(shop, name):
    """Of a published grader or a signal: it holds, it does not, and no verdict."""
    fields = f"graders {{ name: category {COUNTS} }} signals {{ name {COUNTS} }}"
    found = shop.team.ask(f'{{ agent(agent: "{shop.uid}") {{ {fields} }} }}')
    (rule,) = (each for each in found["graders"] + found["signals"] if each["name"] == name)
    return tuple(rule["counts"].values())


def rulings(shop, name):
    """By conversation, for those that have one."""
    return {
        conversation_id: ruling
        for conversation_id, each in shop.ruled().items()
        for ruling in each["grades"] + each["signals"]
        if ruling["name"] == name and ruling["isRuled"]
    }


def verdicts(shop, name, number):
    """What holds, once so many conversations have been ruled on."""
    eventually(lambda: len(rulings(shop, name)) >= number)
    return {conversation_id: ruling["holds"] for conversation_id, ruling in rulings(shop, name).items()}


def label(shop, category=None, **passed):
    ruled = shop.ruled()
    for conversation_id, each in passed.items():
        shop.team.mutate(
            "labelConversation", uid=ruled[conversation_id]["uid"], passed=each, category=category
        )


def proposed(shop, purpose, **asked):
    given = f'agent: "{shop.uid}", grading: {literal({"purpose": Enum(purpose), **asked})}'
    fields = "conversations reserves estimatedCost refusal { code }"
    return shop.team.ask(
        f"{{ gradingPreview({given}) {{ ... on GradingPreview {{ {fields} }} {REFUSAL} }} }}"
    )


def start(shop, purpose, **asked):
    grading = {"purpose": Enum(purpose), **asked}
    return shop.team.mutate("startGrading", "... on Grading { uid }", agent=shop.uid, grading=grading)["uid"]


def grading(shop, uid):
    return shop.team.ask(f'{{ grading(uid: "{uid}") {{ {GRADING} }} }}')


def ended(shop, uid):
    eventually(lambda: grading(shop, uid)["status"] not in {"QUEUED", "RUNNING"})
    return grading(shop, uid)


def run(shop, purpose, **asked):
    return ended(shop, start(shop, purpose, **asked))


def hold(shop, task, when=lambda _: True):
    """The judge's answers to this task wait for the event that is returned."""
    released, answer = threading.Event(), getattr(shop.judge, task)

    async def waiting(data):
        if when(data):
            await held_until(released, None)(None)
        return answer(data)

    setattr(shop.judge, task, waiting)
    return released
