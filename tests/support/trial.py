"""An agent behind the gateway with all that a rollout needs: a candidate, a test, graders and an outcome."""

import json
from itertools import count

from duet_machines.cli.gates import STATUS
from support.gateway import Connected
from support.product import Enum, case, eventually

GRADERS = [
    {"category": "Tone", "expect": {"never_says": "whatever"}},
    {"category": "Promises", "critical": True, "expect": {"never_says": "guarantee"}},
]
OUTCOMES = [
    {"name": "resolved", "polarity": "good", "primary": True},
    {"name": "escalated", "polarity": "bad"},
]


class Trial(Connected):
    """Both models say yes. The minimum sample is 10, and the latency margin so wide that no busy machine trips it."""

    def __init__(self, team, provider, database_url):
        super().__init__(team, provider, database_url)
        self._numbers = count()
        self.answers("Yes.")
        self.set_candidate("Yes.")
        self.apply(model="current", prompt="Be helpful.", tests=[case()], graders=GRADERS, outcomes=OUTCOMES)
        self.set(minSample=10, latencyMarginMs=5000)

    def apply(self, **fields):
        self.team.mutate("applyAgentFile", text=json.dumps({"name": self.name, "external": True, **fields}))

    def set(self, **settings):
        self.team.mutate("setRollout", agent=self.uid, settings=settings)

    def candidate_answers(self, script):
        self.provider.scripts["cheap"] = script

    def json(self, *arguments, **how):
        return self.team.json(*arguments, "--agent", self.name, **how)

    def command(self, *arguments):
        return self.team.command(*arguments, "--agent", self.name)

    def advance(self, stage, share=None, by=None, **more):
        """Through the gates, as a user would."""
        (by or self.team).mutate(
            "moveRollout", agent=self.uid, stage=Enum(stage), share=share, reason="Why not", **more
        )
        self.settle()

    def qualify(self):
        uid = self.team.mutate("startOwnCheck", "... on Check { uid }", agent=self.uid)["uid"]
        return self.team.ended(uid)

    def status(self):
        found = self.team.ask(f'{{ rolloutStatus(agent: "{self.uid}") {{ {STATUS} }} }}')
        return found | {"gates": {gate["name"]: gate for gate in found["gates"]}}

    def gate(self, name):
        return self.status()["gates"][name]

    def statuses(self):
        return {name: gate["status"] for name, gate in self.status()["gates"].items()}

    def history(self):
        fields = "kind actor reason fromStage stage share gates"
        return self.team.ask(
            f'{{ agent(agent: "{self.uid}") {{ rollout {{ history {{ nodes {{ {fields} }} }} }} }} }}'
        )["rollout"]["history"]["nodes"]

    def talk(self, number, **options):
        """New conversations of one request each, once they are logged. It gives each id's arm."""
        ids, before = [f"c{next(self._numbers)}" for _ in range(number)], self.total()
        answers = self.ask_many(ids, **options)
        eventually(lambda: self.total() >= before + number)
        return {each: answer.headers["duet-arm"] for each, answer in zip(ids, answers, strict=True)}

    def end(self, arms, outcomes=lambda _: {"resolved": True}):
        """End conversations, each with the outcomes for its arm, and wait until the gates have them."""
        self.send(*({"id": each, "ended": True, "outcomes": outcomes(arm)} for each, arm in arms.items()))
        eventually(lambda: not {"not ended", "not graded yet"} & self.left_out("compliance").keys())

    def left_out(self, name):
        gate, found = self.gate(name), {}
        for each in gate["current"]["leftOut"] + gate["candidate"]["leftOut"]:
            found[each["why"]] = found.get(each["why"], 0) + each["count"]
        return found

    def fill(self, number=60):
        """Enough good traffic for the gates of the present stage."""
        if self.status()["stage"] == "SPLIT":
            self.end(self.talk(number))
        else:
            self.talk(number)
        eventually(lambda: set(self.statuses().values()) == {"PASS"})
