"""Which of this host's UDP ports are free."""

import socket
from contextlib import ExitStack

from portero.config.fields import split_address
from portero.errors import PorteroError


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def check_free(address: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(split_address(address))
        except OSError as error:
            raise PorteroError(
                f"cannot listen on {address}: {error.strerror}; choose another with --sip HOST:PORT"
            ) from None
