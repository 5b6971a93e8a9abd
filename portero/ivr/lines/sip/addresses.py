"""Which of this host's ports are free."""

import socket
from contextlib import ExitStack, suppress

from portero.config.fields import split_address
from portero.errors import PorteroError


def free_ports(count: int) -> list[int]:
    """For both UDP and TCP, since Kamailio listens on both."""
    ports: list[int] = []
    with ExitStack() as stack:
        while len(ports) < count:
            udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            udp.bind(("127.0.0.1", 0))
            with socket.socket() as tcp, suppress(OSError):
                tcp.bind(udp.getsockname())
                ports.append(udp.getsockname()[1])
    return ports


def check_free(address: str, kind: socket.SocketKind = socket.SOCK_DGRAM) -> None:
    with socket.socket(type=kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        try:
            probe.bind(split_address(address))
        except OSError as error:
            raise PorteroError(
                f"cannot listen on {address}: {error.strerror}; choose another with --sip HOST:PORT"
            ) from None
