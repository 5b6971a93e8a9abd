"""The messages between a worker and the server, on one connection for each line.

A message is its kind, the serial number of the line's call, and a payload of PCM, text or JSON.
Never a pickle: a worker faces the network, and is not trusted.
"""

from enum import IntEnum, auto
from multiprocessing.connection import Connection

LARGEST = 8_000_000


class Kind(IntEnum):
    # From the worker.
    RING = auto()
    AUDIO = auto()
    KEY = auto()
    INFO_KEY = auto()
    HOLD = auto()
    RESUME = auto()
    REFERRED = auto()
    ENDED = auto()
    # To the worker.
    PLAY = auto()
    STOP_PLAYBACK = auto()
    REFER = auto()
    DIAL = auto()
    PRESS = auto()
    HANG_UP = auto()


def send(connection: Connection, kind: Kind, serial: int, payload: bytes = b"") -> None:
    connection.send_bytes(bytes([kind, serial]) + payload)


def receive(connection: Connection) -> tuple[int, int, bytes]:
    message = connection.recv_bytes(LARGEST)
    return message[0], message[1], message[2:]
