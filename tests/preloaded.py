"""What `tests.commands` imports once. None of it may read the environment as it is imported."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the commands have it

import phonenumbers  # noqa: F401

import portero.api
import portero.cli.main
import portero.replay.replaying
import portero.simulation.audio
import portero.simulation.intonation
import portero.simulation.running  # noqa: F401
