"""Which columns of an export hold the account, the label and the phones."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from portero.errors import PorteroError

# Matched against a heading's letters and digits alone, in lower case and without accents.
_NUMBER = "(number|num|nbr|nr|no|n|id|numero|numerode|node|nde)"
_ACCOUNT = (
    f"{_NUMBER}?(account|acct|acc|cuenta|compte|conta|kontua){_NUMBER}?",
    f"(member|membership|mbr|customer|cust|client){_NUMBER}|{_NUMBER}(socio|cliente|client)",
    "member|customer",
)
_LABEL = (
    "label",
    "(full|member|customer|client|account)?name|accountholder|nombre(completo)?|nom|nome|izena",
)
_NAME_PARTS = (
    "(first|given)name|forename|prenom|nombre",
    "(last|family)name|surname|nom|apellidos?",
)
_PHONE = (
    f"{_NUMBER}?(home|work|business|office|primary|secondary|other|alt|contact|day|evening)?"
    "(mobile|cell|movil|mobil|portable|tel|phone|telephone|telefono?a?|mobilephone|cellphone)"
    rf"(fijo|fixe|movil|portable|home|work|mobile)?{_NUMBER}?s?\d?"
)


@dataclass(frozen=True)
class NamedColumns:
    """The headings that an operator names. The others are looked for; "" stands for none."""

    account: str | None = None
    label: Sequence[str] | None = None
    phones: Sequence[str] | None = None

    def is_header(self, cells: Sequence[str]) -> bool:
        return bool(self.accounts(cells))

    def accounts(self, header: Sequence[str]) -> list[int]:
        """The columns that may hold the account."""
        if self.account:
            return _matching(header, re.escape(_plain(self.account)))
        if exact := [n for n, heading in enumerate(header) if heading.lower() == "account"]:
            return exact
        return _matching(header, "|".join(_ACCOUNT[:2])) or _matching(header, _ACCOUNT[2])


@dataclass(frozen=True)
class Columns:
    """Their positions."""

    account: int
    label: list[int]
    phones: list[int]

    @classmethod
    def of(cls, header: Sequence[str], named: NamedColumns) -> Self:
        accounts = named.accounts(header)
        if len(accounts) > 1:
            names = " or ".join(repr(header[n]) for n in accounts)
            raise PorteroError(f"the account may be in {names}; say which with --account-column")
        parts = [n for pattern in _NAME_PARTS for n in _matching(header, pattern)[:1]]
        label = (
            _matching(header, _LABEL[0])
            or (parts if len(parts) == len(_NAME_PARTS) else [])
            or _matching(header, _LABEL[1])[:1]
        )
        phones = _matching(header, _PHONE)
        return cls(
            accounts[0],
            label if named.label is None else _named(header, named.label),
            phones if named.phones is None else _named(header, named.phones),
        )


def _named(header: Sequence[str], names: Sequence[str]) -> list[int]:
    found = []
    for name in filter(None, names):
        if not (matching := _matching(header, re.escape(_plain(name)))):
            raise PorteroError(f"there is no column {name!r}, only {', '.join(map(repr, header))}")
        found += matching
    return found


def _matching(header: Sequence[str], pattern: str) -> list[int]:
    return [n for n, heading in enumerate(header) if re.fullmatch(pattern, _plain(heading))]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading.replace("#", "no"))).lower()
