"""An agent whose traffic moves from a dear model to a cheap one, at times that a test chooses."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from support.traffic import Traffic, answer

THIS_MONTH = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
LAST_MONTH = (THIS_MONTH - timedelta(days=1)).replace(day=1)
RESOLVED = {"name": "resolved", "polarity": "good", "primary": True, "value": 2}


class Switching(Traffic):
    """A conversation costs $0.04 on `dear` and $0.01 on `cheap`."""

    def __init__(self, team, model, name="Support"):
        super().__init__(team, name)
        self.dear, self.cheap = model("Yes.", "30,15,100"), model("Yes.", "8,4,20")
        self._numbers = itertools.count()
        self.apply(outcomes=[RESOLVED])

    def apply(self, **fields):
        self.team.mutate("applyAgentFile", text=json.dumps({"name": self.name, "external": True, **fields}))

    def talk(self, model, number, since, resolved=None, **fields):
        """So many conversations, a minute apart, of which the first `resolved` are. It gives their ids."""
        sent = [
            {
                "id": f"c{next(self._numbers)}",
                "started_at": (since + timedelta(minutes=index)).isoformat(),
                "ended": True,
                "config": {"model": model},
                "messages": [{"role": "user", "content": "Hi"}, answer(model=model)],
                "outcomes": {} if resolved is None else {"resolved": index < resolved},
                **fields,
            }
            for index in range(number)
        ]
        for first in range(0, number, 1000):
            self.send(*sent[first : first + 1000])
        return [each["id"] for each in sent]

    def json(self, *arguments, **how):
        return self.team.json(*arguments, "--agent", self.name, **how)

    def switches(self):
        """Oldest first."""
        return self.json("switches", "list")["switches"][::-1]

    def lines(self):
        return [line for month in self.json("savings")["months"] for line in month["lines"]]
