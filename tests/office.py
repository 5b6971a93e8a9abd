"""Calls and alerts for the tests of the back office."""

import uuid

from portero.accounts import journal

PHONE = "+34911234567"


def called(repository, number="1001", caller=PHONE, outcome="granted", timeline=(), **details):
    """Returns the call's id."""

    def end(transaction):
        usual = {"outcome": outcome, "language": "en", "last_step": "digits", "seconds": 21.5}
        entry = transaction.note("call_ended", number, **usual | details)
        journal.log_call(transaction, entry, caller, timeline)
        return entry.by

    return repository.write(str(uuid.uuid4()), end)


def alerted(repository, number="1001", caller=PHONE, likely="impostor"):
    def alert(transaction):
        entry = transaction.note("alert", number, likely=likely, reason="wrong_voice")
        journal.log_alert(transaction, entry, caller)

    repository.write(str(uuid.uuid4()), alert)
