"""A plugin for a hosted fine-tuning service, written as an outsider would write it."""

import os

import httpx

from duet_machines.plugins import Loss, TrainerFailed, TrainingReport, hookimpl

STATES = {"succeeded": "succeeded", "failed": "failed", "cancelled": "failed"}


class Hosted:
    name, description, look_seconds = "hosted", "Trains on a service.", 0.1

    def problem(self):
        return None

    async def start(self, job):
        files = {"train": job.train_file.read_text(), "validation": job.validation_file.read_text()}
        given = {"model": job.base_model, "tag": job.uid, "epochs": job.options.epochs, **files}
        return (await ask("POST", "jobs", json=given))["id"]

    async def look(self, job):
        if (found := await find(job)) is None:
            return None
        return TrainingReport(
            STATES.get(found["status"], "running"),
            found["message"],
            len(found["losses"]),
            10,
            [Loss(step, float(loss)) for step, loss in enumerate(found["losses"], 1)],
            model=found["tuned"],
        )

    async def stop(self, job):
        if (found := await find(job)) and found["status"] == "running":
            await ask("POST", "cancel", json={"id": found["id"]})


async def find(job):
    wanted = {"id": job.reference} if job.reference else {"tag": job.uid}
    return next(iter(await ask("GET", "jobs", params=wanted)), None)


async def ask(method, path, **options):
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        answer = await client.request(method, f"{os.environ['TUNING_URL']}/{path}", **options)
    if answer.is_error:
        raise TrainerFailed(f"The service said: {answer.text}", transient=answer.is_server_error)
    return answer.json()


@hookimpl
def duet_trainers():
    return [Hosted()]
