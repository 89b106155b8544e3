"""Taking a rollout to a stage the only way there is: by a check that passes, and through its gates."""

from decimal import Decimal
from random import Random

from ...core.rollouts.tables import Stage
from ..duetmachines import Failure
from .scripts import Script
from .shop import Shop
from .traffic import new_visit

STAGES = list(Stage)
# For a split that is only passed through. An even one fills both samples soonest.
EVEN_SHARE = "50"
VISITS_A_TRY = 12
MOST_TRIES = 50
STATUS = "stage share candidateModel standing { status } obstacles { code message }"
REASONS = {
    Stage.SHADOW: "It passed its check. Next, its cost and speed on real requests.",
    Stage.SPLIT: "Shadow shows it cheaper and no slower.",
    Stage.FULL: "All seven gates pass.",
}


def advance(
    shop: Shop, script: Script, stage: Stage, share: str = EVEN_SHARE, reason: str | None = None
) -> None:
    """Nothing is done if it is that far already. Arms are drawn afresh each time, so a gate may need more traffic."""
    team, agent = shop.team, script.agent
    for _ in range(MOST_TRIES):
        status = team.read("rolloutStatus", STATUS, agent=agent)
        here = Stage[status["stage"]]
        wants_more = here is stage is Stage.SPLIT and Decimal(status["share"]) < Decimal(share)
        if STAGES.index(here) >= STAGES.index(stage) and not wants_more:
            return
        if status["standing"]["status"] == "REJECTED":
            break
        if status["standing"]["status"] == "NOT_PROVEN":
            team.check(agent, status["candidateModel"])
        elif status["obstacles"]:
            shop.serve(script, [new_visit(script, Random()) for _ in range(VISITS_A_TRY)])
            team.settle()
        else:
            there = here if wants_more else STAGES[STAGES.index(here) + 1]
            its_share = (
                share if there is stage is Stage.SPLIT else EVEN_SHARE if there is Stage.SPLIT else None
            )
            team.do("moveRollout", agent=agent, stage=there, share=its_share, reason=reason or REASONS[there])
            shop.wait_for_the_gateway()
    causes = " ".join(obstacle["message"] for obstacle in status["obstacles"])
    raise Failure(
        "GATES_NOT_PASSED",
        f"The rollout of {agent} did not get to {stage}. {causes}",
        "Start the demo again.",
    )
