"""A hosted fine-tuning service on a loopback port, and the steps from a shop's traffic to a served model."""

import inspect
import json
import os
from pathlib import Path

import httpx
from aiohttp import web

from duet_machines.cli.output import as_json
from duet_machines.cli.trainings import read_training
from support.product import eventually
from support.shop import errand


class Tuning:
    """A job runs until a test changes it. `on_start` and `on_look` may answer in its place."""

    def __init__(self, provider_host, folder):
        self.jobs, self.on_start, self.on_look = {}, None, None
        service = provider_host.new_provider()
        service.routes = self._answer
        (info := folder / "hosted-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hosted\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[duet_machines]\nhosted = hosted_trainer\n")
        (folder / "hosted_trainer.py").symlink_to(Path(__file__).with_name("hosted_trainer.py"))
        self.variables = {"PYTHONPATH": os.fspath(folder), "TUNING_URL": service.url}

    def of(self, uid):
        return [job for job in self.jobs.values() if job["tag"] == uid]

    def job(self, uid):
        (job,) = eventually(lambda: self.of(uid))
        return job

    def add(self, given):
        begun = {
            "id": f"job-{len(self.jobs)}",
            "status": "running",
            "message": "Tuning.",
            "losses": [],
            "tuned": None,
        }
        self.jobs[begun["id"]] = job = given | begun
        return web.json_response(job)

    async def _answer(self, request):
        if request.method == "GET":
            found = [job for job in self.jobs.values() if job.items() >= dict(request.query).items()]
            return self.on_look() if self.on_look else web.json_response(found)
        given = await request.json()
        if request.path.endswith("/cancel"):
            self.jobs[given["id"]]["status"] = "cancelled"
            return web.json_response({})
        answer = (self.on_start or self.add)(given)
        return await answer if inspect.isawaitable(answer) else answer


def errands(number, first=0, **fields):
    return [
        errand(f"c{n}", "refund" if n % 2 else "lookup_order", f"A{100 + n}", **fields)
        for n in range(first, first + number)
    ]


def build(traffic, **selection):
    """The dataset, once it is built, with its omissions as a mapping."""
    team = traffic.team
    uid = team.mutate("startDataset", "... on Dataset { uid }", agent=traffic.uid, selection=selection)["uid"]
    eventually(lambda: team.ask(f'{{ dataset(uid: "{uid}") {{ endedAt }} }}')["endedAt"])
    return read_dataset(team, uid)


def read_dataset(team, uid):
    fields = """uid number status error examples trainExamples validationExamples erasedExamples
      leftOut { omission conversations }"""
    found = as_json(team.ask(f'{{ dataset(uid: "{uid}") {{ {fields} }} }}'))
    return found | {"left_out": {each["omission"]: each["conversations"] for each in found["left_out"]}}


def download(team, dataset, **query):
    url, headers = f"{team.url}/api/datasets/{dataset['uid']}.jsonl", {"authorization": f"Bearer {team.key}"}
    return httpx.get(url, params=query, headers=headers, trust_env=False, timeout=60)


def examples(team, dataset, **query):
    return [
        json.loads(line) for line in download(team, dataset, **query).raise_for_status().text.splitlines()
    ]


def questions(team, dataset, **query):
    return [
        next(each["content"] for each in example["messages"] if each["role"] == "user")
        for example in examples(team, dataset, **query)
    ]


def start(team, dataset, **options):
    given = {"dataset": dataset["uid"], **options}
    return team.mutate("startTraining", "... on Training { uid }", training=given)["uid"]


def read(team, uid):
    return as_json(read_training(team.client, uid))


def ended(team, uid, seconds=90):
    eventually(lambda: team.ask(f'{{ training(uid: "{uid}") {{ endedAt }} }}')["endedAt"], seconds)
    return read(team, uid)


def trained(team, tuning, dataset):
    uid = start(team, dataset)
    tuning.job(uid).update(status="succeeded", tuned="tuned-small", losses=[2, 1])
    assert ended(team, uid)["status"] == "finished"
    return uid


def serve(team, uid, provider, model="tuned", base_name="small", **settings):
    upstream = {"baseUrl": provider.url, "model": model, "price": {"input": "0.2", "output": "0.8"}}
    team.mutate("serveTraining", uid=uid, upstream=upstream | {"settings": settings}, baseName=base_name)
