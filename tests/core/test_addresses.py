import socket

import pytest

from duet_machines.core.chat.client import ChatClient
from duet_machines.core.chat.endpoints import Endpoint
from duet_machines.core.chat.failures import CallFailed
from duet_machines.core.kit.addresses import check_workspace_url, is_public
from duet_machines.core.kit.refusals import Refusal


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "192.168.0.1",
        "100.64.0.1",
        "169.254.0.7",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_private_addresses_in_every_form(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "url",
    [
        "http://example.com",
        "https://localhost/v1",
        "https://[::1]/",
        "ftp://example.com",
        "https://a:b@example.com",
    ],
)
def test_urls_that_a_workspace_may_not_give(url):
    with pytest.raises(Refusal):
        check_workspace_url(url, ())


def test_the_operator_can_allow_a_host_or_one_port_of_it():
    assert check_workspace_url("https://93.184.216.34/v1", ()).host == "93.184.216.34"
    assert check_workspace_url("http://vllm:8000/v1", {"vllm"}).port == 8000
    assert check_workspace_url("http://vllm:8000/v1", {"vllm:8000"}).port == 8000
    with pytest.raises(Refusal, match="--allow-host vllm"):
        check_workspace_url("http://vllm:9000/v1", {"vllm:8000"})


async def test_a_public_looking_name_that_resolves_to_loopback_is_never_connected_to(runtime, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", listener.getsockname())]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        with pytest.raises(CallFailed, match="not public"):
            await ChatClient(runtime).complete(
                Endpoint("It", "https://agent.example/v1", None, timeout_seconds=2), []
            )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
