"""What a change to many accounts would do. Making a plan changes nothing; `Operator` applies it."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from portero.accounts.account import Account
from portero.accounts.importing import AccountFile
from portero.accounts.keys import Damaged
from portero.accounts.layout import ACCOUNTS
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import OnDamage, warn


@dataclass(frozen=True)
class Plan:
    added: list[Account] = field(default_factory=list)
    reissued: list[str] = field(default_factory=list)
    """Accounts that get a new enrolment code."""
    edited: dict[str, dict[str, object]] = field(default_factory=dict)
    """For each account, the fields that change."""
    left: Counter[str] = field(default_factory=Counter)
    """How many are left as they are, for each reason."""
    doubts: dict[int, str] = field(default_factory=dict)
    """Why a line of the file cannot be used."""
    headings: list[str] = field(default_factory=list)
    beside: dict[str, list[str]] = field(default_factory=dict)
    """For each account, its cells under the `headings`."""

    def mail_merge(self, codes: Mapping[str, str]) -> list[list[str]]:
        """A row of headings, and a row for each code."""
        own = ["account", "code"]
        header = own + [f"{name} (file)" if name.lower() in own else name for name in self.headings]
        return [header, *([n, codes[n], *row] for n, row in self.beside.items() if n in codes)]


def plan_import(
    repository: AccountRepository, file: AccountFile, *, update: bool = False, reissue: bool = False
) -> Plan:
    """Accounts that the file lacks are never touched."""
    beside = {row.account.number: row.others for row in file.rows}
    plan = Plan(doubts=dict(file.doubts), headings=file.others, beside=beside)
    now, widths = repository.clock(), _padded_widths(repository)
    for row in file.rows:
        new, number = row.account, row.account.number
        try:
            stored = repository.account(number)
            alike = {number.lstrip("0").zfill(width) for width in (0, *widths)} - {number}
            twin = None if stored else next(filter(repository.account, sorted(alike)), None)
        except Damaged as damage:
            plan.doubts[row.line] = str(damage)
            continue
        if twin:
            plan.doubts[row.line] = f"{number} may be account {twin}, but for its leading zeros"
        elif stored is None:
            plan.added.append(new)
        elif stored.open:
            plan.doubts[row.line] = f"{number} was given out by an open enrolment"
        elif stored.is_blank:
            plan.left["erased, which `accounts add` adds again"] += 1
        elif stored.suspended:
            plan.left["suspended"] += 1
        else:
            fields = {name: getattr(new, name) for name in file.fields}
            changes = {name: it for name, it in fields.items() if it != getattr(stored, name)}
            if changes and update:
                plan.edited[number] = changes
            elif changes:
                plan.left["with another label or phone, which --update would store"] += 1
            if reissue and _needs_a_code(stored, now):
                plan.reissued.append(number)
            elif not changes:
                plan.left["there already"] += 1
    return plan


def plan_codes(
    repository: AccountRepository, *, replace: bool = False, on_damage: OnDamage = warn
) -> Plan:
    """Codes for all whose last has run out. With `replace`, for all who have not enrolled."""
    now = float("inf") if replace else repository.clock()
    accounts = repository.accounts(on_damage=on_damage)
    labels = {each.number: [each.label] for each in accounts if _needs_a_code(each, now)}
    return Plan(reissued=list(labels), headings=["label"], beside=labels)


def _needs_a_code(account: Account, now: float) -> bool:
    barred = account.enrolment or account.suspended or account.is_blank
    return not barred and not (account.code and account.code.is_live(now))


def _padded_widths(repository: AccountRepository) -> set[int]:
    """The lengths of the site's numbers that begin with a zero, from a sample."""
    sample = itertools.islice(repository.vault.sealed(f"{ACCOUNTS}0"), 200)
    return {len(key) - len(ACCOUNTS) for key, _ in sample}
