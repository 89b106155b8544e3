"""An agent whose candidate the operator serves."""

import json
import secrets

from duet_machines.cli.commands.billing import BILL
from support.gateway import Connected, replies
from support.product import Enum

OPERATORS_KEY = "sk-operator/0123456789abcdef"


def using(uncached, cached=0, output=0, **headers):
    usage = {
        "prompt_tokens": uncached + cached,
        "completion_tokens": output,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    choice = {"index": 0, "message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
    return replies(json.dumps({"choices": [choice], "usage": usage}), **headers)


class Billed(Connected):
    """The catalog lists its current model at 2.50, 1.25 and 10, and the workspace claims to pay next to nothing."""

    def __init__(self, duet, provider_host, database_url, team=None, name="Support", **options):
        self.operator, self.hosting = duet.operator, provider_host.new_provider()
        super().__init__(
            team or duet.new_workspace(), provider_host.new_provider(), database_url, name, **options
        )
        self.current = self.operator.add_model(self.provider, "Hello", "2.50,1.25,10")
        self.set_upstream("INCUMBENT", self.current, ("0.01", "0.01", "0.01"))
        self.served = f"served-{secrets.token_hex(4)}"
        model = {"name": self.served, "servedAs": "small", "baseUrl": self.hosting.url, "skipToolProbe": True}
        price = {"input": "0.02", "output": "0.02"}
        self.operator.mutate(
            "addModel", model=model | {"price": price, "settings": {"apiKey": OPERATORS_KEY}}
        )
        self.operator.mutate("setModelServed", name=self.served, isServed=True)
        self.served_answers(using(1_000_000))

    def served_answers(self, script):
        self.hosting.scripts["small"] = script

    def plan(self, percentage=None, minimum=None, **more):
        billing = {"percentage": percentage, "monthlyMinimum": minimum, **more}
        self.operator.mutate("setPlan", workspace=self.team.uid, billing=billing)
        self.settle()

    def reprice(self, *rates):
        price = dict(zip(("input", "cachedInput", "output"), rates, strict=True))
        self.operator.mutate("addModel", model={"name": self.current, "skipToolProbe": True, "price": price})
        self.settle()

    def choose(self):
        self.team.mutate("setServedCandidate", agent=self.uid, model=self.served)

    def serve(self, percentage="40", minimum=None, stage="full"):
        self.plan(percentage, minimum)
        self.choose()
        self.move(stage)
        return self

    def arm(self, **options):
        return self.ask(**options).headers["duet-arm"]

    def bill(self, month=None):
        document = f"query($month: String) {{ billing(month: $month) {{ bill {{ {BILL} }} }} }}"
        return self.team.ask(document, {"month": month})["bill"]

    def amounts(self, requests):
        """Of each line, once that many requests are logged. They are metered before that."""
        self.rows(requests)
        return [line["exactAmount"] for line in self.bill()["lines"]]

    def advance(self, stage):
        self.team.mutate("moveRollout", agent=self.uid, stage=Enum(stage), reason="Why not")
