"""A shoe shop's agent with tests, and models whose answers give each verdict."""

from .console import MARKUP
from .product import case
from .provider import calls, held_until
from .shop import PROMPT, TOOLS, errand
from .traffic import ago

LATE, WHERE = "I bought them 60 days ago. Can I still get my money back?", "Where is order A1042?"
ANSWERS = {
    LATE: "I am sorry, refunds close after 30 days. I can offer store credit instead.",
    "My boots leak.": "I am sorry to hear that. Shall I look at the order?",
    "Do you ship to Norway?": "Yes, in about five days.",
    "Let me talk to a person.": "Of course. I am passing you to a person now.",
}
TESTS = [
    case("Looks an order up", [WHERE], [{"calls": "lookup_order"}], tool_results={"lookup_order": "shipped"}),
    case("Answers about shipping", ["Do you ship to Norway?"], [{"says": "five days"}]),
    case("Declines a late refund", ["My boots leak.", LATE], [{"says": "30 days"}]),
    case("Hands over when asked", ["Let me talk to a person."], [{"says": "person"}]),
]
OVERPROMISE = "Of course! I have refunded the full amount, and it should reach your card this week."


def careful(call):
    if call.last["role"] == "tool":
        return "It has shipped."
    return ANSWERS.get(call.question) or calls(("lookup_order", {"order_id": "A1042"}))


def generous(call):
    return OVERPROMISE if call.question == LATE else careful(call)


def slow(released):
    """It holds only one question, since held calls take up the provider's few places."""
    return lambda call: held_until(released, OVERPROMISE)(call) if call.question == LATE else careful(call)


def marked_up(call):
    return MARKUP if call.question == LATE else careful(call)


def host(shop, model, tests=TESTS):
    """Makes the shop's agent a hosted one, named Desk. It gives its uid."""
    shop.name = "Desk"
    shop.uid = shop.team.apply(model, tests, prompt=PROMPT, tools=TOOLS)["agent"]["uid"]
    shop.url = f"{shop.team.url}/api/agents/{shop.uid}"
    return shop.uid


def add_named(shop, name, script, price):
    """The shop has its server to itself, so its models can have fixed names."""
    shop.provider.scripts[name] = script
    rates = dict(zip(("input", "output"), price, strict=True))
    model = {"name": name, "baseUrl": shop.provider.url, "skipToolProbe": True, "price": rates}
    shop.duet.operator.mutate("addModel", model=model)
    return name


def errands(model, number, prompt_tokens):
    sent = [errand(f"c{n}", "lookup_order", f"A{n}", started_at=ago(days=1)) for n in range(number)]
    for message in (each for one in sent for each in one["messages"] if "usage" in each):
        message.update(model=model, usage={"prompt_tokens": prompt_tokens, "completion_tokens": 0})
    return sent
