"""Arguments that an operation accepts, made from their types and names."""

import re
from dataclasses import dataclass

from graphql import (
    get_named_type,
    get_nullable_type,
    is_enum_type,
    is_input_object_type,
    is_list_type,
    is_required_argument,
)

EMAIL, PASSWORD = "member@first.example", "long enough for one"


@dataclass(frozen=True)
class Object:
    """Stands for the uid of something that a workspace has."""

    name: str


@dataclass(frozen=True)
class Fact:
    """Stands for a value that is known once the server runs."""

    name: str


KINDS = """agent alert alertChannel apiKey candidateCheck check comparison configuration connection conversation dataset
  finding fixProof gatewayKey grading member replay shortlist statement stressTest switch test testBuild training
  verification workspace""".split()  # noqa: SIM905

BY_TYPE = {"String": "Tone", "Int": 5, "Boolean": True, "Decimal": "1", "DateTime": Fact("recorded at")}
BY_NAME = {
    "agent": Object("agent"),
    "channel": Object("alertChannel"),
    "into": Object("otherFinding"),
    "configurations": [Object("configuration"), Object("otherConfiguration")],
    # Given even where they are optional: the default is some real service's.
    "url": Fact("service"),
    "baseUrl": Fact("service"),
    "model": Fact("model"),
    "models": [Fact("model")],
    "provider": Fact("provider"),
    "email": "new@example.com",
    "ownerEmail": "new@example.com",
    "password": PASSWORD,
}
BY_PLACE = {
    "acceptSignInLink.token": Fact("link"),
    "addConfiguration.configuration": {"model": Fact("model"), "prompt": "Be brief."},
    "addSwitch.fromModel": "another",
    "applyAgentFile.text": "{name: New, external: true}",
    "checkConnection.uid": Object("connection"),
    "continuationPreview.uid": Object("check"),
    "conversation.id": Object("conversation"),
    "declareOutcome.outcome": {"name": "helped", "polarity": "good"},
    "freshCheckPreview.uid": Object("fixProof"),
    "importItems.items": "",
    "importItems.source": "chat",
    "mapOutcome.outcome": Fact("outcome"),
    "removeModel.name": Fact("model"),
    "requestPlan.inferenceBilling": True,
    "saveGraderDraft.grader": {"category": "Tone", "expect": {"says": "b"}},
    "saveSignal.signal": {"name": "Tone", "where": {"says": "b"}},
    "saveTest.test": {"name": "Greets", "customer": {"says": "Hi"}, "expect": {"says": "yes"}},
    "setModelServed.name": Fact("model"),
    "setPassword.current": PASSWORD,
    "setPlan.judged": {"conversations": 1},
    "setTrainer.name": "hosted",
    "signIn.email": EMAIL,
    "startFreshCheck.uid": Object("fixProof"),
    "switchWorkspace.uid": Object("workspace"),
    "updateAlertChannel.enabled": True,
    "AddModelInput.skipToolProbe": True,
    "AddModelInput.provider": None,
    "AlertChannelInput.type": "webhook",
    "ConnectionInput.connector": "vapi",
    "GradingInput.purpose": "PREVIEW",
    "GradingInput.signal": "Tone",
    "UpstreamInput.model": "another",
}
ALWAYS_GIVEN = {"agent", "url", "baseUrl"}


def generate(owner, inputs):
    """For a field's arguments or an input's fields: those that are required, and all that can name an object."""
    return {
        name: _value(owner, name, each.type)
        for name, each in inputs.items()
        if is_required_argument(each) or f"{owner}.{name}" in BY_PLACE or _is_always_given(name, each.type)
    }


def _is_always_given(name, kind):
    named = get_named_type(kind)
    if is_input_object_type(named):
        return any(_is_always_given(inner, field.type) for inner, field in named.fields.items())
    return name in ALWAYS_GIVEN or named.name == "ID"


def _value(owner, name, kind):
    kind = get_nullable_type(kind)
    if (place := f"{owner}.{name}") in BY_PLACE:
        return BY_PLACE[place]
    if is_input_object_type(kind):
        return generate(kind.name, kind.fields)
    if name in BY_NAME:
        return BY_NAME[name]
    if is_list_type(kind):
        return [_value(owner, name, kind.of_type)]
    if is_enum_type(kind):
        return next(iter(kind.values))
    if kind.name == "ID":
        return Object(_kind_in(owner if name == "uid" else name))
    return BY_TYPE[kind.name]


def _kind_in(name):
    """The first that it mentions: `cancelCandidateCheck` takes a candidate check, and `applyCheckAs…` a check."""
    kinds = {kind.lower(): kind for kind in sorted(KINDS, key=len, reverse=True)}
    found = re.search("|".join(kinds), name.lower())
    assert found, f"Add the kind of object that {name} takes to KINDS, or its argument to BY_PLACE."
    return kinds[found[0]]


def objects_in(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return {name for each in inner for name in objects_in(each)}
    return {value.name} if isinstance(value, Object) else set()


def filled(value, known):
    if isinstance(value, dict):
        return {name: filled(each, known) for name, each in value.items()}
    if isinstance(value, list):
        return [filled(each, known) for each in value]
    return known[value.name] if isinstance(value, Object | Fact) else value
