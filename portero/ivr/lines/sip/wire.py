"""The kinds of message between a worker and the server.

A worker has one socket for its own messages, and each call has another. A payload is PCM, text or
JSON. It is never a pickle, since a worker faces the network and is not trusted.
"""

from enum import IntEnum, auto


class Kind(IntEnum):
    # To a worker.
    CONFIG = auto()
    ACCEPT = auto()
    REFUSE = auto()
    DIAL = auto()  # with the call's socket
    # From a worker.
    STARTED = auto()
    READY = auto()
    LOG = auto()
    READING = auto()  # the checksum of a SIP message; empty once a second, as a heartbeat
    RING = auto()  # with the call's socket
    FREE = auto()
    # To a call.
    PLAY = auto()
    STOP_PLAYBACK = auto()
    REFER = auto()
    PRESS = auto()
    HANG_UP = auto()
    # From a call.
    ANSWERED = auto()
    AUDIO = auto()
    KEY = auto()
    INFO_KEY = auto()
    HOLD = auto()
    RESUME = auto()
    REFERRED = auto()
    ENDED = auto()
