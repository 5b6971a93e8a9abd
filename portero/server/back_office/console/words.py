"""The console's words for what the store holds. A name that is not here is shown as it is."""

import re

OUTCOMES = {
    "granted": "Got in",
    "denied": "Denied",
    "agent": "Asked for an agent",
    "incomplete": "Did not finish",
    "fault": "Fault",
    "enrolled": "Enrolled",
    "pin_changed": "Changed the PIN",
    "erased": "Erased the voiceprint",
}
STEPS = {
    "": "Before the first question, or not known",
    "language": "The language menu",
    "menu": "The main menu",
    "who": "The account number",
    "pin": "The PIN",
    "digits": "The random digits",
    "code_account": "The account number, for a code",
    "code": "The code",
    "consent": "The consent notice",
    "name": "Their name",
    "new_pin": "Keying a new PIN",
    "confirm_pin": "Confirming the new PIN",
    "take": "Saying the new PIN",
    "string": "The enrolment's random digits",
    "change_menu": "The PIN-change menu",
    "confirm_erase": "Confirming the erasure",
}
LANGUAGES = {
    "": "None chosen",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "ca": "Catalan",
    "gl": "Galician",
    "eu": "Basque",
}
EVENTS = {
    "granted": "Got in",
    "bad_code": "Wrong code",
    "pin_changed": "PIN changed",
    "occasion_added": "Recording added",
    "exported": "Trail exported",
    "expired": "Voiceprint expired",
    "damaged": "A damaged entry",
}
PURPOSES = {"enrol": "to enrol", "reset": "for a new PIN", "occasion": "to add a recording"}
LIKELY = {"impostor": "An impostor", "owner_on_a_bad_line": "The owner, on a bad line"}
ROLES = {
    "read-only": "Read only",
    "help-desk": "Help desk",
    "fraud": "Fraud",
    "administrator": "Administrator",
    "service": "Service",
}
DONE = {
    "password": "Your password is changed, and your other sessions have ended.",
    "edit": "The changes are saved.",
    "unlock": "The account is unlocked.",
    "suspend": "The account is suspended. Its calls will be denied.",
    "resume": "The account is resumed.",
    "erase": "The account is erased. Its audit trail stays.",
    "closed": "The alerts are closed.",
    "list": "The voice is listed. Its calls will go to an agent.",
    "unlist": "The voice is no longer listed.",
    "remove": "The voiceprint is erased.",
    "role": "The role is changed.",
    "revoke": "It is revoked, and its sessions have ended.",
}


def sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def is_call(by: str) -> bool:
    """Whether an entry of the trail was made by a call, and not by an operator."""
    return bool(re.fullmatch("[0-9a-f-]{16,36}", by))
