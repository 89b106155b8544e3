"""What every connection has in common, shown with the simplest connector."""

import pytest
from aiohttp import web

from support.product import closed_port
from support.traffic import ago


class Service:
    def __init__(self):
        self.key, self.status = "service-key", 200
        times = dict.fromkeys(["createdAt", "updatedAt", "startedAt", "endedAt"], ago(minutes=1))
        self.call = {
            "id": "call-1",
            "status": "ended",
            "messages": [{"role": "user", "message": "Hi"}],
            **times,
        }

    async def __call__(self, request):
        status = self.status if request.headers["authorization"] == f"Bearer {self.key}" else 401
        if status != 200:
            return web.json_response({"message": f"No, {request.headers['authorization']}"}, status=status)
        return web.json_response([self.call])


@pytest.fixture
def service(provider):
    provider.routes = Service()
    return provider.routes


def test_a_connection_shows_its_last_success_and_error_and_recovers_with_a_new_key(
    traffic, provider, service, refused
):
    working = traffic.connect("vapi", provider.url)
    assert (working["isFailing"], working["lastError"], len(traffic.conversations())) == (False, None, 1)
    assert working["nextSyncAt"] > working["lastSuccessAt"]

    service.key = "rotated-key"
    failing = traffic.sync(working)
    assert (failing["isFailing"], failing["lastSuccessAt"]) == (True, working["lastSuccessAt"])
    assert "service-key" not in failing["lastError"]
    assert "failing" in traffic.team.command("connections", "list", "--agent", traffic.name).stdout
    with refused("CONNECTION_FAILED"):
        traffic.team.mutate("checkConnection", uid=working["uid"])

    traffic.team.json("connections", "set", working["uid"], "--api-key-env", "ITS_KEY", ITS_KEY="rotated-key")
    assert traffic.sync(failing)["isFailing"] is False
    traffic.team.json("connections", "remove", working["uid"])
    assert len(traffic.conversations()) == 1


def test_nothing_is_stored_unless_the_check_passes(traffic, provider, service, refused):
    with refused("CONNECTION_FAILED"):
        traffic.connect("vapi", provider.url, key="wrong")
    with refused("ADDRESS_NOT_ALLOWED"):
        traffic.connect("vapi", f"http://127.0.0.1:{closed_port()}")
    with refused("INVALID_INPUT", "needs the setting project"):
        traffic.connect("langsmith", provider.url)
    with refused("INVALID_INPUT", "Did you mean 'assistant'"):
        traffic.connect("vapi", provider.url, asistant="a")
    assert traffic.team.json("connections", "list", "--agent", traffic.name) == {"connections": []}


def test_a_sync_does_not_bring_a_deleted_conversation_back_and_sending_it_does(traffic, provider, service):
    connection = traffic.connect("vapi", provider.url)
    traffic.team.json("conversations", "delete", "--agent", traffic.name, "call-1", "--yes")
    service.call["updatedAt"] = ago(seconds=0)
    assert traffic.sync(connection)["stored"] > connection["stored"]
    assert traffic.conversations() == []
    traffic.send({"id": "call-1", "ended": True})
    assert len(traffic.conversations()) == 1
