"""Choosing the conversations for coverage tests: good ones, spread over the tools and intents in the traffic."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from sqlalchemy import exists, func, select

from ..agents.tables import Agent, Outcome, Polarity
from ..conversations.tables import Conversation
from ..graders.published import in_force
from ..graders.review import has_label
from ..graders.rulings import has_ruling
from ..graders.tables import OVERALL, Label, Ruling
from ..kit.database import Session
from ..replays.definitions import TestDefinition
from ..replays.tables import Basis, Test
from .findings import has_issue
from .tables import Judgment

RECENT_CONVERSATIONS = 10_000
MAX_CONVERSATION_BYTES = 400_000
MAX_SHORTLIST_BYTES = 40_000_000
FEWEST_SHORTLISTED_A_TRAIT = 40


class Trait(NamedTuple):
    kind: str
    name: str


PLAIN = Trait("none", "")
"""Of a conversation that changes nothing and has no known intent."""


@dataclass(frozen=True)
class Good:
    uid: str
    tools: frozenset[str]
    intent: str | None
    basis: Basis
    size: int
    was_tried: bool
    """An earlier build drafted a test from it, and that test is not there now."""


def traits_of(
    tools: Collection[str], intent: str | None, read_only: Collection[str] = ()
) -> frozenset[Trait]:
    plain = {PLAIN} if set(tools) <= set(read_only) else set()
    return frozenset(
        {Trait("tool", name) for name in tools} | ({Trait("intent", intent)} if intent else plain)
    )


def weights_of(good: Sequence[Good], read_only: Collection[str]) -> Counter[Trait]:
    """How often each trait is seen. A lookup weighs nothing: it gets one test, and more only for want of others."""
    seen = (trait for each in good for trait in traits_of(each.tools, each.intent, read_only))
    return Counter(trait for trait in seen if not (trait.kind == "tool" and trait.name in read_only))


@dataclass
class Survey:
    good: list[Good] = field(default_factory=list)
    """The strongest basis first, and then the newest."""
    conversations: int = 0
    bad: int = 0
    too_long: int = 0
    undeclared_outcomes: set[str] = field(default_factory=set)


async def survey(session: Session, agent: Agent, outcomes: Sequence[Outcome]) -> Survey:
    """A person's label outranks all else. Short of one, any sign of a fault rules a conversation out."""
    digests = [grader.digest for grader in (await in_force(session, agent.uid)).graders.values()]
    drafted = exists().where(Test.conversation_uid == Conversation.uid, Test.basis.is_not(None))
    judgment = (Judgment.conversation_uid == Conversation.uid) & (Judgment.revision == Conversation.revision)
    rows = await session.execute(
        select(
            Conversation.uid,
            Conversation.tools,
            Conversation.outcomes,
            Judgment.intent,
            func.octet_length(Conversation.turns).label("size"),
            has_label(~Label.passed).label("labelled_bad"),
            has_label(Label.passed.is_(True), Label.category == OVERALL).label("labelled_good"),
            (has_issue() | has_ruling(digests, Ruling.holds.is_(False))).label("faulted"),
            drafted.label("was_tried"),
            drafted.where(Test.retired_at.is_(None)).label("is_tested"),
        )
        .outerjoin(Judgment, judgment)
        .where(Conversation.agent_uid == agent.uid, Conversation.turn_count > 1, ~Conversation.text_dropped)
        .order_by(Conversation.started_at.desc(), Conversation.seq.desc())
        .limit(RECENT_CONVERSATIONS)
    )
    polarities, found = {each.name: each.polarity for each in outcomes}, Survey()
    for row in rows:
        found.conversations += 1
        found.undeclared_outcomes |= row.outcomes.keys() - polarities.keys()
        went_well = _went_well(row.outcomes, polarities)
        if row.labelled_bad or (not row.labelled_good and (row.faulted or went_well is False)):
            found.bad += 1
        elif row.size > MAX_CONVERSATION_BYTES:
            found.too_long += 1
        elif not row.is_tested:
            grounds = (row.labelled_good, went_well, row.intent, True)
            basis = next(basis for basis, ground in zip(Basis, grounds, strict=True) if ground)
            found.good.append(Good(row.uid, frozenset(row.tools), row.intent, basis, row.size, row.was_tried))
    found.good.sort(key=lambda each: (each.was_tried, list(Basis).index(each.basis)))
    return found


def _went_well(reported: Mapping[str, bool | str], polarities: Mapping[str, Polarity]) -> bool | None:
    """That a bad outcome did not happen says too little."""
    known = {(polarities[name], value is not False) for name, value in reported.items() if name in polarities}
    if (Polarity.BAD, True) in known:
        return False
    return True if (Polarity.GOOD, True) in known else False if (Polarity.GOOD, False) in known else None


def shortlists(good: Sequence[Good], read_only: Collection[str], most: int) -> dict[Trait, list[Good]]:
    """For each trait, the conversations most likely to test it, as many as can be read at once."""
    ranked: dict[Trait, list[Good]] = {}
    for each in good:
        for trait in sorted(traits_of(each.tools, each.intent, read_only)):
            ranked.setdefault(trait, []).append(each)
    for trait, own in ranked.items():
        if trait.kind == "tool" and trait.name in read_only:
            # Where something is changed, the test is of that, and the lookups are in its prefix.
            own.sort(key=lambda each: not each.tools.issubset(read_only))
        del own[max(FEWEST_SHORTLISTED_A_TRAIT, 3 * most) :]

    affordable: set[str] = set()
    size = 0
    for each in (each for row in zip_longest(*ranked.values()) for each in row if each):
        size += 0 if each.uid in affordable else each.size
        if size > MAX_SHORTLIST_BYTES:
            break
        affordable.add(each.uid)
    return {trait: [each for each in own if each.uid in affordable] for trait, own in ranked.items()}


def spread(
    lists: Mapping[Trait, Sequence[Good]],
    weights: Counter[Trait],
    existing: Sequence[TestDefinition],
    drafts_of: Callable[[Good], Sequence[TestDefinition]],
) -> Iterator[tuple[Good, TestDefinition]]:
    """Every trait gets a test before any gets a second, and after that each gets its share by how often it is seen.

    A conversation gives one test at most. Those that would only imitate live are used for untested traits, and
    otherwise only if there are no others.
    """
    tested = Counter(trait for test in existing for trait in _tested_by(test))
    asked, used = {_gist(test) for test in existing}, set[str]()
    grounded = any(each.basis is not Basis.IMITATION for own in lists.values() for each in own)
    remaining = {trait: iter(own) for trait, own in lists.items()}
    while remaining:
        trait = max(remaining, key=lambda each: (not tested[each], weights[each] / (tested[each] + 1)))
        fitting = (
            (good, test)
            for good in remaining[trait]
            if good.uid not in used and not (grounded and tested[trait] and good.basis is Basis.IMITATION)
            for test in drafts_of(good)
            if trait in _tested_by(test) and _gist(test) not in asked
        )
        if (choice := next(fitting, None)) is None:
            del remaining[trait]
            continue
        used.add(choice[0].uid)
        asked.add(_gist(choice[1]))
        tested.update(_tested_by(choice[1]))
        yield choice


def _tested_by(test: TestDefinition) -> frozenset[Trait]:
    return traits_of(test.required_tools, test.intent)


def _gist(test: TestDefinition) -> str:
    """Two customers who asked the very same make one test."""
    asked = [message["content"] for message in test.customer.prefix if message["role"] == "user"]
    return repr((asked, test.customer.says, [each for each in test.expect if not each.rubric]))
