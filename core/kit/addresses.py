"""The address guard: a URL that a workspace supplies must not reach into the operator's network."""

import errno
import socket
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address, ip_network

from aiohttp import AddrInfoType
from yarl import URL

from .refusals import Refusal, RefusalCode, invalid

MAX_URL_LENGTH = 2048
NAT64 = ip_network("64:ff9b::/96")
ALLOW_HOST_REMEDY = "Use a public https URL, or ask the operator to start Duet with --allow-host {host}."


def parse_url(text: str) -> URL:
    text = text.strip()
    try:
        url = URL(text)
        # Reading the host decodes it, which fails for a bad xn-- label.
        _ = url.host
    except ValueError:
        url = URL()
    well_formed = len(text) <= MAX_URL_LENGTH and text.isprintable() and " " not in text
    if not (well_formed and url.scheme in {"http", "https"} and url.raw_host):
        raise invalid(
            "That is not an http or https URL.", "Write it whole, as in https://api.example.com/v1."
        )
    if url.user is not None or url.password is not None:
        raise invalid(
            "The URL holds a user name or password, which would be stored and shown in the clear.",
            "Give the secret as the API key instead.",
        )
    return url.with_fragment(None)


def is_allowed(url: URL, allow_hosts: Collection[str]) -> bool:
    """Whether the operator exempted this host, or this host and port, from the guard."""
    host = url.host_subcomponent
    return any(name in allow_hosts for name in (url.host, host, f"{host}:{url.port}"))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        # These forms deliver to the IPv4 address inside them.
        translated = ip_address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def check_workspace_url(text: str, allow_hosts: Collection[str]) -> URL:
    """Refuse early what can be seen from the URL alone. `public_socket` has the last word."""
    url = parse_url(text)
    if is_allowed(url, allow_hosts):
        return url
    host = url.raw_host or ""
    try:
        private = not is_public(host)
    except ValueError:
        private = host.rstrip(".").rpartition(".")[2] == "localhost"
    if private or url.scheme != "https":
        cause = f"{host} is not a public address." if private else "The URL is not https."
        raise Refusal(RefusalCode.ADDRESS_NOT_ALLOWED, cause, ALLOW_HOST_REMEDY.format(host=host))
    return url


class AddressNotPublic(OSError):
    def __init__(self) -> None:
        super().__init__(errno.EACCES, "its host resolves to an address that is not public")


def public_socket(address: AddrInfoType) -> socket.socket:
    """aiohttp's socket factory. It sees the very address to be connected to, so DNS cannot change its mind."""
    family, kind, protocol, _, socket_address = address
    if not is_public(str(socket_address[0])):
        raise AddressNotPublic
    return socket.socket(family, kind, protocol)
