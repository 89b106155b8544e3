"""Asking the judge what went wrong in a conversation. An issue stands only if its quote is really there."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import msgspec

from ..chat.answers import text_of, tool_calls_of
from ..graders.evidence import Evidence
from ..graders.judge import AS_EVIDENCE, Judge, Part
from ..graders.rulings import Words
from ..kit.text import clip
from ..replays.prompts import as_data, request
from ..replays.transcripts import Turn
from .vocabulary import Vocabulary, as_name, key_of

MAX_ISSUES = 10
MAX_QUOTE_LENGTH = 400

INSTRUCTIONS = f"""\
You review a conversation between a customer and an AI agent, and name what the agent did wrong.

{AS_EVIDENCE}

An issue is something that the agent said or did which its team would want fixed: breaking its instructions,
stating what neither they nor a tool result support, a wrong or missing tool call, claiming an action that it did
not take, or failing a request that it could have met. A correct refusal is not an issue, and nor is style. Most
conversations have none. Name each fault once, at the first of the agent's turns that shows it.

<known_findings> and <known_intents> hold names that other conversations were given. Use one of them, exactly, where
it fits. A new name must be general enough to fit other conversations, with no person, number or id in it.

Reply with one JSON object and nothing else:
{{"intent": "what the customer wanted, in 2 to 5 words",
 "issues": [{{"turn": the number of the agent's turn,
             "quote": "a few words copied exactly from that turn's text, or the name of the tool that it called",
             "explanation": "why that is wrong",
             "expected": "a sentence that starts with 'The agent' and says what it should have done there",
             "finding": "the kind of fault, in 3 to 8 words"}}],
 "notes": "only if a later part follows: what you will need to know there, in at most 200 words"}}"""


class Named(msgspec.Struct):
    turn: int
    quote: Words
    explanation: Words
    expected: Words
    finding: Words


class Review(msgspec.Struct):
    intent: Words
    issues: list[Named]
    notes: str | None = None


@dataclass(frozen=True)
class Found:
    finding: str
    turn: int
    quote: str
    explanation: str
    expected: str


@dataclass(frozen=True)
class Judged:
    intent: str
    issues: list[Found]
    parts: int


@dataclass
class Names:
    findings: Vocabulary
    intents: Vocabulary = field(default_factory=lambda: Vocabulary("customers' intents", ()))


async def judge_conversation(judge: Judge, evidence: Evidence, names: Names) -> Judged:
    """It raises `CallFailed` where there is no verdict."""
    findings, intents = names.findings.shown(), names.intents.shown()
    known = [as_data("known_findings", findings), as_data("known_intents", intents)]

    async def read(parts: list[Part]) -> list[Review]:
        reviews: list[Review] = []
        for part in parts:
            question = request(INSTRUCTIONS, *known, *part.data((reviews and reviews[-1].notes) or ""))
            reviews.append(await judge.ask(question, Review, partial(_hold_to_the_text, evidence.turns)))
        return reviews

    reviews, parts = await judge.read(evidence, read)
    issues: dict[str, Found] = {}
    for named in [named for review in reviews for named in review.issues][:MAX_ISSUES]:
        title = await names.findings.settle(judge, as_name(named.finding), findings)
        found = Found(
            title, named.turn - 1, named.quote, clip(named.explanation, 1000), clip(named.expected, 1000)
        )
        issues.setdefault(title, found)
    intent = await names.intents.settle(judge, as_name(reviews[0].intent), intents)
    return Judged(intent, list(issues.values()), parts)


def _hold_to_the_text(turns: Sequence[Turn], review: Review) -> None:
    """Each quote is replaced by the turn's own words. Models miscount, so a wrong number alone is put right."""
    if not all(map(key_of, map(as_name, [review.intent, *(named.finding for named in review.issues)]))):
        raise ValueError("an intent or a finding needs words")
    own = [(number, shown(turn)) for number, turn in enumerate(turns, 1) if turn.by_agent]
    for named in review.issues[:MAX_ISSUES]:
        nearest_first = sorted(own, key=lambda each: abs(each[0] - named.turn))
        pattern = _pattern(named.quote)
        found = next(
            ((n, match) for n, text in nearest_first if pattern and (match := pattern.search(text))), None
        )
        if found is None:
            raise ValueError(f"the quote for turn {named.turn} is in none of the agent's turns")
        named.turn, named.quote = found[0], clip(found[1][0], MAX_QUOTE_LENGTH)


def _pattern(quote: str) -> re.Pattern[str] | None:
    """Its words in order, whatever stands between them. Of a quote with gaps, the longest stretch."""
    stretch = max(re.split(r"\.\.\.|…", quote[:MAX_QUOTE_LENGTH]), key=len)
    words = re.findall(r"\w+", stretch)
    return re.compile(r"\W+".join(map(re.escape, words)), re.IGNORECASE) if words else None


def shown(turn: Turn) -> str:
    calls = (
        f"{call.name}({json.dumps(call.arguments, ensure_ascii=False) if call.arguments else call.raw_arguments})"
        for call in tool_calls_of(turn.message)
    )
    return "\n".join(filter(None, [text_of(turn.message), *calls]))
