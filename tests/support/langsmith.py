"""A stand-in for LangSmith's API, in both of its query versions."""

import json
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from aiohttp import web

KEY, PROJECT, WORKSPACE = "lsv2_test_key", str(uuid4()), str(uuid4())
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
IN_BOTH = {
    "id", "name", "trace_id", "dotted_order", "run_type", "status", "error", "start_time", "end_time", "inputs",
    "outputs", "extra", "feedback_stats", "prompt_tokens", "completion_tokens", "total_tokens", "total_cost",
    "prompt_token_details", "parent_run_ids", "thread_id",
}  # fmt: skip


def require(condition, refusal=web.HTTPUnprocessableEntity):
    if not condition:
        raise refusal


def time_in(given, key, default):
    return datetime.fromisoformat(given[key]) if key in given else default


class FakeLangSmith:
    """It refuses what the service refuses, and has its defaults."""

    def __init__(self):
        self.now = datetime.now(UTC)
        self.project, self.versions, self.prefixes = PROJECT, {"v1", "v2"}, ("/api/v1", "")
        self.runs, self.feedback, self.requests, self.cursors = {}, [], [], {}
        self.workspace = self.interfere = self.waited = None
        self.most_runs, self.most_bytes = 1000, 10**9
        self.end_time_bounds = "start_time"
        self._v1_queries = []

    def trace(self, thread, age, *, finished=True, said="Hi"):
        """A chain around one call of 100 tokens in and 10 out."""
        root, call, start = str(uuid4()), str(uuid4()), self.now - age
        shared = {"trace_id": root, "start_time": start, "end_time": None, "status": "pending"}
        self.runs[root] = shared | {"id": root, "run_type": "chain", "parent_run_id": None}
        self.runs[root]["extra"] = {"metadata": {"thread_id": thread, "ticket": f"ticket-{thread}"}}
        self.runs[call] = shared | {"id": call, "run_type": "llm", "parent_run_id": root}
        self.runs[call]["inputs"] = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": said}]}
        if finished:
            self.finish(root, start + timedelta(seconds=1))
        return root

    def finish(self, root, at):
        for run in self.runs.values():
            if run["trace_id"] == root:
                run |= {"end_time": at, "status": "success", "prompt_tokens": 100, "completion_tokens": 10}
                usage = {"input_tokens": 100, "output_tokens": 10}
                run["outputs"] = {"role": "assistant", "content": "Hello", "usage_metadata": usage}

    def score(self, root, key, score):
        self.feedback.append({"id": str(uuid4()), "run_id": root, "key": key, "score": score, "at": self.now})
        scores = [each["score"] for each in self.feedback if (each["run_id"], each["key"]) == (root, key)]
        stats = self.runs[root].setdefault("feedback_stats", {})
        stats[key] = {"n": len(scores), "avg": sum(scores) / len(scores)}

    async def handle(self, request, path=None):
        path = path or request.path
        body = await request.json() if request.method == "POST" else dict(request.query)
        self.requests.append((path, body))
        if self.interfere and (response := self.interfere(path, body)) is not None:
            return response
        require(request.headers.get("X-API-Key") == KEY, web.HTTPUnauthorized)
        require(self.workspace in {None, request.headers.get("X-Tenant-Id")}, web.HTTPForbidden)
        project = {"id": self.project, "name": "support"}
        routes = {
            ("GET", "/sessions"): lambda: [project] if body["name"] == "support" else [],
            ("GET", f"/sessions/{self.project}"): lambda: project,
            ("GET", "/feedback"): lambda: self._feedback(body),
            ("POST", "/runs/query"): lambda: self._v1(body),
        }
        routes = {
            (method, prefix + end): route
            for (method, end), route in routes.items()
            for prefix in self.prefixes
        }
        routes["POST", "/api/v2/runs/query"] = lambda: self._v2(body)
        require((request.method, path) in routes, web.HTTPNotFound)
        text = json.dumps(
            routes[request.method, path](), default=lambda at: at.replace(tzinfo=None).isoformat()
        )
        return web.Response(text=text) if len(text) <= self.most_bytes else web.Response(status=413)

    def _feedback(self, query):
        require(query["session"] == self.project and int(query["limit"]) <= 100)
        start, end = (datetime.fromisoformat(query[f"{edge}_created_at"]) for edge in ("min", "max"))
        found = [each for each in reversed(self.feedback) if start <= each["at"] <= end]
        return found[int(query["offset"]) :][: int(query["limit"])]

    def _v1(self, body):
        require("v1" in self.versions, web.HTTPNotFound)
        require(body["session"] == [self.project] and 1 <= body.get("limit", 100) <= 100)
        require(set(body["select"]) <= IN_BOTH | {"parent_run_id"})
        start, end = time_in(body, "start_time", self.now - 9999 * DAY), time_in(body, "end_time", self.now)
        if self.waited is not None:
            self._v1_queries.append((self.waited, long := end - start > 7 * DAY))
            recent = [at for at, kind in self._v1_queries if kind == long and at > self.waited - 10]
            require(len(recent) <= (3 if long else 10), web.HTTPTooManyRequests)
        latest = datetime.fromisoformat(re.fullmatch(r'lte\(start_time, "(.*)"\)', body["filter"])[1])
        found = [
            run
            for run in self.runs.values()
            if start <= run["start_time"] <= latest and (run[self.end_time_bounds] or end) < end
        ]
        runs, following = self._page(found, body, body.get("id"), body.get("limit", 100))
        return {
            "runs": [{key: run.get(key) for key in body["select"]} for run in runs],
            "cursors": {"next": following},
        }

    def _v2(self, body):
        require("v2" in self.versions, web.HTTPNotFound)
        start, end = (
            time_in(body, "min_start_time", self.now - DAY),
            time_in(body, "max_start_time", self.now),
        )
        require(body["project_ids"] == [self.project] and 1 <= body.get("page_size", 100) <= 1000)
        require(timedelta() < end - start <= 401 * DAY)
        selects = body.get("selects", ["ID"])
        require(set(selects) <= {field.upper() for field in IN_BOTH | {"metadata"}})
        found = [run for run in self.runs.values() if start <= run["start_time"] < end]
        runs, following = self._page(found, body, body.get("ids"), body.get("page_size", 100))
        spelled = (
            run
            | {key: run[key].upper() for key in ("run_type", "status")}
            | {"parent_run_ids": [run["parent_run_id"]] if run["parent_run_id"] else []}
            for run in runs
        )
        items = [{key: value for key, value in run.items() if key.upper() in selects} for run in spelled]
        return {"items": items} | ({"next_cursor": following} if following else {})

    def _page(self, runs, body, ids, size):
        """Newest first. A cursor is good only for the window that it came from."""
        window = [value for key, value in body.items() if key.endswith("_time")]
        order = sorted(
            ((run["start_time"], run["id"]) for run in runs if not ids or run["id"] in ids), reverse=True
        )
        if "cursor" in body:
            own_window, last = self.cursors.get(body["cursor"], (None, None))
            require(own_window == window, web.HTTPBadRequest)
            order = [place for place in order if place < last]
        page, following = order[: min(size, self.most_runs)], None
        if len(page) < len(order):
            self.cursors[following := str(uuid4())] = (window, page[-1])
        return [self.runs[run_id] for _, run_id in page], following
