"""Which of this host's ports are free."""

import random
import socket
import sys
from contextlib import suppress

from portero.config.fields import split_address
from portero.errors import PorteroError

# Below the ports that the system hands out, or one could be gone before its owner has started.
_PORTS = range(10_000, 20_000, 2)  # even, as TLS takes the next one up
_claims: list[socket.socket] = []


def free_ports(count: int) -> list[int]:
    """On loopback, for both UDP and TCP. On Linux, no other Portero will be given them."""
    ports: list[int] = []
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        with suppress(PorteroError, OSError):
            for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
                check_free(f"127.0.0.1:{port}", kind)
            if sys.platform == "linux":
                claim = socket.socket(socket.AF_UNIX)
                claim.bind(f"\0portero-port-{port}")
                _claims.append(claim)
            ports.append(port)
        if len(ports) == count:
            return ports
    raise PorteroError(f"no free port on loopback from {_PORTS.start} to {_PORTS.stop}")


def check_free(address: str, kind: socket.SocketKind = socket.SOCK_DGRAM) -> None:
    with socket.socket(type=kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        try:
            probe.bind(split_address(address))
        except OSError as error:
            raise PorteroError(
                f"cannot listen on {address}: {error.strerror}; choose another with --sip HOST:PORT"
            ) from None
