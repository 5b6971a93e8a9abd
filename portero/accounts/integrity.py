"""Checks every entry of a store, and mends what can be mended without a backup."""

from collections import defaultdict
from dataclasses import dataclass

from portero.accounts import erasure, layout, opening
from portero.accounts.account import Account
from portero.accounts.erasure_log import ErasureLog
from portero.accounts.keys import Damaged
from portero.accounts.layout import ACCOUNTS, CLOCK, ENROLLED, INDEXES, PHONES, SECRETS
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository, Transaction, shuffled
from portero.accounts.site_time import SiteTime
from portero.config.settings import Settings
from portero.errors import PorteroError

_ALIAS_KEY = SECRETS + "alias"
_BATCH = 200
_LONGEST_STOP = 365 * DAY  # a greater difference is more likely a wrong clock


@dataclass(frozen=True)
class Findings:
    accounts: int
    damaged: tuple[str, ...]
    """The keys of the entries that do not open."""
    misindexed: tuple[tuple[str, str], ...]
    """An index's key, and an account that it should name and does not, or the other way round."""


def check_site(settings: Settings) -> str:
    """Says what the store holds, or raises with all that is wrong. Changes no entry."""
    if opening.is_new(settings):
        return f"none yet; one will be made in {settings.home}"
    repository = AccountRepository.open(settings)
    vault, found, problems = repository.vault, examine(repository), []
    if found.damaged:
        problems.append(
            f"{len(found.damaged)} entries are damaged or lack their key, such as"
            f" {found.damaged[0]}. Restore a backup, then run `portero accounts repair`"
        )
    elif found.misindexed:
        problems.append("an index is out of step; run `portero accounts repair`")
    if waiting := erasure.unfinished(repository):
        problems.append(f"the erasure of {waiting[0]} is not finished; erase it again to see why")
    stored, now = None if CLOCK in found.damaged else vault.get(CLOCK), repository.clock()
    time = SiteTime.model_validate_json(stored).at(now) if stored else SiteTime.certain(now)
    if abs(now - time.confirmed) > _LONGEST_STOP:
        problems.append(time.doubt)
    for check in (vault.check_writable, ErasureLog(settings.home).read):
        try:
            check()
        except PorteroError as error:
            problems.append(str(error))
    if problems:
        raise PorteroError(f"{vault.store}: {'. '.join(problems)}")
    sound = f"{vault.store}: {found.accounts} accounts, and every entry is sound"
    return f"{sound}. {time.doubt}" if time.doubt else sound


def examine(repository: AccountRepository) -> Findings:
    vault, accounts, damaged = repository.vault, 0, []
    listed: set[tuple[str, str]] = set()
    due: set[tuple[str, str]] = set()
    phones = defaultdict(list)
    for key, sealed in vault.sealed(""):
        try:
            value = vault.keyring.open(key, sealed)
        except Damaged:
            damaged.append(key)
            continue
        if key.startswith(ACCOUNTS):
            account, accounts = Account.model_validate_json(value), accounts + 1
            if account.enrolment:
                due.add((ENROLLED + shuffled(account.number), account.number))
            for phone in account.phones:
                phones[phone].append(account.number)
        elif key.startswith(INDEXES):
            numbers = value.decode().split()
            listed.update((key, n) for n in (numbers if key.startswith(PHONES) else numbers[:1]))
    if _ALIAS_KEY not in damaged:
        due.update((repository.phone_key(phone), n) for phone in phones for n in phones[phone])
    unread = {key.removeprefix(ACCOUNTS) for key in damaged}
    wrong = sorted((key, number) for key, number in listed ^ due if number not in unread)
    return Findings(accounts, tuple(damaged), tuple(wrong))


def repair(repository: AccountRepository, by: str, *, discard: bool = False) -> Findings:
    """Make the indexes right. Returns what is still wrong.

    With `discard`, every damaged entry goes but accounts, which are erased or restored instead.
    """
    found = examine(repository)
    spare = (*INDEXES, _ALIAS_KEY, CLOCK, layout.SOURCES, layout.SESSIONS, layout.JOURNAL_INDEX)
    lost = [
        key
        for key in found.damaged
        if key.startswith(spare) or (discard and not key.startswith(ACCOUNTS))
    ]
    repository.vault.delete(*lost)
    wrong = examine(repository).misindexed if _ALIAS_KEY in lost else found.misindexed
    repository.write_each(by, wrong, _index_again, _BATCH)
    repository.note(by, "repaired", discarded=len(lost))
    return Findings(found.accounts, tuple(sorted(set(found.damaged) - set(lost))), ())


def _index_again(transaction: Transaction, wrong: tuple[str, str]) -> None:
    key, number = wrong
    if key.startswith(PHONES):
        transaction.untie(key, number)
    else:
        transaction.entries.put(key, None)
    if account := transaction.account(number):
        transaction.index(account)
