"""A caller whose voice an analyst has listed goes to an agent after one attempt."""

from portero.dialogs.table import Row, Table
from portero.dialogs.verification import deny

TABLE = Table(
    "The watchlist", {}, [Row("judge", "watchlisted", "fallback", do=[deny])], scriptable=False
)
