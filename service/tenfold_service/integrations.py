"""The operator's settings for a sign-in proxy and a webhook, checked before a server starts."""

import base64
import binascii
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Self
from urllib.parse import urlsplit

from tenfold.admin import Role
from tenfold.errors import InvalidInput

_SECRET_BYTES = 16


@dataclass(frozen=True)
class TrustedProxy:
    """A proxy that signs people in, and names them in a header."""

    header: str
    networks: tuple[IPv4Network | IPv6Network, ...]
    role: Role

    @classmethod
    def parse(cls, header: str | None, addresses: str | None, role: Role) -> Self | None:
        """The proxy at these comma-separated addresses or networks; None if nothing is set."""
        if not header and not addresses:
            return None
        if not header or not addresses:
            raise InvalidInput(
                "Sign-in through a proxy needs both --proxy-header and --proxy-from."
            )
        if not re.fullmatch(r"[\w-]+", header, re.ASCII):
            raise InvalidInput(f"--proxy-header: {header!r} is not the name of a header.")
        try:
            networks = tuple(ip_network(each.strip()) for each in addresses.split(","))
        except ValueError as error:
            raise InvalidInput(
                f"--proxy-from: {error}. Give IP addresses or networks, as in 10.0.0.5,10.1.0.0/24."
            ) from None
        if any(network.prefixlen == 0 for network in networks):
            raise InvalidInput("--proxy-from: that is every address. Name the proxy's own.")
        return cls(header, networks, role)


@dataclass(frozen=True)
class Webhook:
    """Where to post when a study ends or stalls. Many such addresses are secrets themselves."""

    url: str = field(repr=False)
    key: bytes = field(repr=False)
    stall_seconds: float
    """A running study has stalled once nothing has been reported for this long."""

    @classmethod
    def parse(cls, url: str | None, secret: str | None, stall_seconds: float) -> Self | None:
        """The webhook at this address; None if there is no address."""
        if not url:
            return None
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or parts.username is not None:
            raise InvalidInput("--webhook-url: use https://HOST/PATH, with no user or password.")
        key = (secret or "").encode()
        if key.startswith(b"whsec_"):
            try:
                key = base64.b64decode(key.removeprefix(b"whsec_") + b"==")
            except binascii.Error:
                raise InvalidInput("--webhook-secret: what follows whsec_ is not base64.") from None
        if len(key) < _SECRET_BYTES:
            raise InvalidInput(
                f"A webhook is signed, so set TENFOLD_WEBHOOK_SECRET to {_SECRET_BYTES} bytes or "
                "more. For example: whsec_$(openssl rand -base64 32)"
            )
        return cls(url, key, stall_seconds)
