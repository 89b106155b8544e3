"""Every input, past its limit and at it, under a memory cap."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from support.capped import API_CAP, capped_import
from support.over_limits import BODY, BOMB_MIB, FILES, GZIP, REQUESTS, after_one, bomb, packed, write_file
from support.product import is_alive

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap a running process's memory")


@pytest.fixture
def unharmed(api):
    """A process that is refused memory raises an error and may well live on, so its log is read too."""
    before = len(api.logged())
    yield api
    assert is_alive(api.pid)
    assert [line for line in api.logged()[before:] if line["level"] in ("error", "critical")] == []


@pytest.mark.parametrize("case", REQUESTS, ids=lambda case: case.name)
def test_an_input_past_a_limit_is_refused_with_its_cause_and_nothing_is_stored(unharmed, case):
    api = unharmed
    stored, called = api.stored(), len(api.provider.calls["current"])
    status, said = api.send(case.way, case.over(), case.headers)
    assert (status, case.saying in said) == (case.status, True), said
    assert (api.stored(), len(api.provider.calls["current"])) == (stored, called + (case.way == "upstream"))


@pytest.mark.parametrize("case", [c for c in REQUESTS if c.taken is not None], ids=lambda case: case.name)
def test_an_input_at_a_limit_is_taken(unharmed, case):
    status, said = unharmed.send(case.way, case.make(case.most), case.headers)
    assert (status, case.taken in said) == (200, True), said


def test_large_bodies_are_not_kept_for_connections_that_stay_open(unharmed):
    traffic, body = unharmed.traffic, b"{".ljust(BODY)
    with ExitStack() as stack:
        for _ in range(API_CAP // BODY + 1):
            client = stack.enter_context(httpx.Client(trust_env=False, verify=False, timeout=60))
            assert (
                client.post(f"{traffic.url}/vapi", content=body, headers=traffic.headers).status_code == 400
            )


@pytest.mark.parametrize(
    ("way", "make", "statuses"),
    [
        ("conversations", lambda: bomb(BOMB_MIB), {413}),
        ("conversations", lambda: packed(after_one().ljust(BODY)), {200, 429}),
        ("gateway", lambda: bomb(BOMB_MIB), {413}),
    ],
    ids=["bombs", "whole bodies", "bombs at the gateway"],
)
def test_many_compressed_bodies_at_once_stay_under_the_cap(unharmed, way, make, statuses):
    body, many = make(), API_CAP // BODY + 4
    with ThreadPoolExecutor(many) as threads:
        assert set(threads.map(lambda _: unharmed.send(way, body, GZIP)[0], range(many))) <= statuses


def imported(paths):
    output, errors = capped_import(*paths).communicate()
    assert output, errors
    return json.loads(output)


@on_linux
def test_a_file_past_a_limit_is_rejected_with_its_cause(tmp_path):
    cases = {str(write_file(tmp_path, case, case.most + 1)): case for case in FILES}
    rejections = imported(cases)["rejections"]
    assert [each["file"] for each in rejections] == list(cases)
    assert [each for each in rejections if cases[each["file"]].saying not in each["cause"]] == []


@on_linux
def test_a_file_at_a_limit_is_read(tmp_path):
    read = imported(write_file(tmp_path, case, case.most) for case in FILES if case.taken is not None)
    assert (read["rejections"], read["conversations"] > 0) == ([], True)
