"""Takes the file system away from a worker, with Linux's Landlock."""

import sys
from pathlib import Path

if sys.platform == "linux":
    from landlock import FSAccess, Ruleset, landlock_abi_version  # type: ignore[import-untyped]

# To look up host names, and for OpenSSL's random numbers.
_READABLE = ("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/dev/urandom")


def confine() -> bool:
    """From now on, this thread and those that it starts can open no other file, nor import.

    They also cannot read another process's memory or environment. False if there is no Landlock.
    """
    if sys.platform != "linux":
        return False
    try:
        landlock_abi_version()
    except (OSError, ValueError):  # the library trips over some kernels' names as it explains why
        return False
    rules = Ruleset()
    rules.allow(*(path for path in _READABLE if Path(path).exists()), rules=FSAccess.READ_FILE)
    rules.apply()
    return True
