"""The attributes that an outcome could be mapped from, without any that might name a person or hold a secret."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import count, takewhile

from .. import Scalar, maybe_json, read_metadata
from .values import Attributes, first, first_text

OUTCOMES = "duet.outcomes."
CUSTOM = ("metadata.", "ai.telemetry.metadata.", "traceloop.association.properties.")
# The first word of a key that belongs to OpenTelemetry's conventions or to an instrumentation.
STANDARD = frozenset(
    """
    ai agent agent_name all_messages_events annotations asgi aws az azure browser client cloud code container db
    deployment destination device dns duet embedding enduser error evaluations event events exception faas
    feature_flag file final_result gcp gen_ai geo graph graphql host http input jsonrpc k8s langfuse langsmith llm
    log logfire mcp messaging model_name model_request_parameters net network next openai openinference operation
    os otel output peer process pydantic_ai reranker resource retrieval rpc server service session source tag
    telemetry thread tls tool tool_call traceloop url user user_agent
    """.split()  # noqa: SIM905
)
BOOKKEEPING = re.compile(r"metadata\.(ls_|lc_|langgraph_|checkpoint_)")
WORD_BREAKS = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
PERSON = r"(end ?)?(user|customer|account|member|patient|visitor|caller|contact|client|person|distinct)"
PRIVATE = re.compile(
    r"\b(headers?|cookies?|authorization|password|passwd|secret|credentials?|(api|access|private) ?key|token|jwt"
    r"|url|uri|href|e ?mail|phone|mobile|ip|address|ssn|(first|last|full|display|given|family|sur) ?name"
    rf"|{PERSON} ?(ids?|uu?id|name|key|number|handle|login))\b|\b{PERSON}$|^metadata name$"
)
CONTENT = re.compile(
    r"\b(content|text|prompt|messages?|input|output|query|response|completion|body|transcript)$"
)
ADDRESS_OR_DATA = re.compile(r"://|\S@\S|^\s*[\[{]")
MAX_LENGTH = 200
SCORE = ("gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")


class Allowed(Enum):
    NOTHING = auto()
    FLAGS = auto()
    """`email_sent` is an outcome when it is true or false, and could be an address otherwise."""
    NUMBERS = auto()
    ANYTHING = auto()


def custom_of(attributes: Attributes) -> dict[str, Scalar]:
    """The application's own attributes, private ones included, under the names that they would be kept by."""
    found: dict[str, Scalar] = {}
    for key, value in attributes.items():
        if name := _name_for(key[: MAX_LENGTH + 1]):
            found |= read_metadata(name, maybe_json(value) if key == "metadata" else value)
    return found


def metadata_of(attributes: Attributes, custom: dict[str, Scalar]) -> dict[str, Scalar]:
    kept = {name: value for name, value in custom.items() if _may_keep(name, value)}
    if "gen_ai.evaluation.name" in attributes:
        kept |= _score(attributes, "gen_ai.evaluation.name", SCORE)
    for prefix in ("evaluations.{}.evaluation.", "annotations.{}.annotation."):
        for at in takewhile(lambda at: f"{at}name" in attributes, map(prefix.format, count())):
            kept |= _score(attributes, f"{at}name", (f"{at}score", f"{at}label"))
    return kept


def _score(attributes: Attributes, name_key: str, score_keys: tuple[str, str]) -> dict[str, Scalar]:
    name, score = first_text(attributes, [name_key]), first(attributes, score_keys)
    return {f"scores.{name}": score} if name and isinstance(score, Scalar) else {}


@lru_cache(maxsize=4096)
def _name_for(key: str) -> str | None:
    if key.startswith(OUTCOMES):
        return key.removeprefix("duet.")
    if key == "metadata":
        return key
    if prefix := next((prefix for prefix in CUSTOM if key.startswith(prefix)), None):
        return f"metadata.{key.removeprefix(prefix)}"
    return None if key.partition(".")[0] in STANDARD else f"metadata.{key}"


def _may_keep(name: str, value: Scalar) -> bool:
    if name.startswith("outcomes."):
        return True
    allowed = _allowed_in(name) if len(name) <= MAX_LENGTH else Allowed.NOTHING
    if isinstance(value, bool):
        return allowed is not Allowed.NOTHING
    if isinstance(value, str):
        return allowed is Allowed.ANYTHING and len(value) <= MAX_LENGTH and not ADDRESS_OR_DATA.search(value)
    return allowed in (Allowed.NUMBERS, Allowed.ANYTHING)


@lru_cache(maxsize=4096)
def _allowed_in(name: str) -> Allowed:
    if name == "metadata" or BOOKKEEPING.match(name):
        return Allowed.NOTHING
    words = WORD_BREAKS.sub(" ", name).lower().strip()
    if PRIVATE.search(words):
        return Allowed.FLAGS
    return Allowed.NUMBERS if CONTENT.search(words) else Allowed.ANYTHING
