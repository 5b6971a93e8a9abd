"""What a verified caller may do to their account."""

from portero.dialogs.actions import ChangePin, Erase
from portero.dialogs.state import Outcome
from portero.dialogs.table import SAME, Row, Table, key

TABLE = Table(
    "PIN change",
    {
        "change_menu": lambda s: [s.ask_keys("change_menu", count=1)],
        "change_pin": lambda s: [ChangePin(s.new_pin)],
        "confirm_erase": lambda s: [s.ask_keys("confirm_erase", count=1)],
        "erase": lambda s: [Erase()],
    },
    [
        Row("change_menu", "keyed", "new_pin", key("1")),
        Row("change_menu", "keyed", "confirm_erase", key("9")),
        Row("confirm_erase", "keyed", "erase", key("1")),
        Row("confirm_erase", "keyed", "goodbye", key("2")),
        Row("change_menu confirm_erase", "keyed", SAME, retry="wrong_key"),
        Row("change_pin", "done", "goodbye", say="pin_changed", outcome=Outcome.PIN_CHANGED),
        Row("erase", "done", "goodbye", say="erased", outcome=Outcome.ERASED),
        Row("change_pin erase", "refused", "fallback", say="not_saved"),
    ],
)
