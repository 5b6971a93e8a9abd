"""The log of calls and alerts, on both stores."""

import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from portero.accounts import journal
from portero.accounts.journal import alerts, calls, counts
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from tests.office import PHONE, alerted, called
from tests.stores import change, damage, enrol, note


def found(repository, **query):
    return [call.call for call in calls.search(repository, **query).items]


def total(repository):
    return sum(day.total() for day in counts.between(repository, date.min, date.max).days.values())


def test_a_call_is_found_by_whatever_is_known_of_it(repository, clock):
    enrol(repository)
    first = called(repository, reference="order-7", sip_call_id="a@pbx")
    clock.ahead = DAY
    second = called(repository, "", "+15552223333", "incomplete")
    assert found(repository) == [second, first]
    for query in (
        {"account": "1001"},
        {"outcome": "granted"},
        {"until": clock() - 60},
        *({"reference": name} for name in ("order-7", "a@pbx", first)),
        *({"caller": written} for written in (PHONE, "911 23 45 67", "0034 911234567")),
    ):
        assert found(repository, **query) == [first], query
    assert found(repository, since=clock() - 60) == [second]
    assert found(repository, account="1001", outcome="denied") == []
    assert found(repository, caller="+33911234567") == []
    keys = " ".join(key for key, _ in repository.vault.sealed(""))
    assert not any(text in keys for text in ("911234567", "order-7", "pbx", "granted"))


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.sampled_from(["1", "10"]), st.sampled_from(["granted", "denied"]))),
    st.integers(1, 4),
)
def test_pages_hold_each_match_once_even_within_one_millisecond(made, limit):
    repository = AccountRepository(Vault.in_memory(), lambda: 1.8e9)
    ids = {
        called(repository, number, outcome=outcome): (number, outcome) for number, outcome in made
    }
    seen, after = [], ""
    while after is not None:
        page = calls.search(repository, account="1", outcome="denied", after=after, limit=limit)
        seen, after = seen + [call.call for call in page.items], page.next
    assert sorted(seen) == sorted(id for id in ids if ids[id] == ("1", "denied"))


def test_calls_at_once_never_conflict_and_two_hosts_count_each_once(repository, monkeypatch):
    called(repository)
    commit, results = repository.vault.store.commit, []
    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as pool:
        patch.setattr(repository.vault.store, "commit", lambda it: results.append(commit(it)) or 1)
        list(pool.map(lambda _: called(repository), range(119)))
    assert results == [True] * 119
    assert total(repository) == 120
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(journal.catch_up, [repository] * 2))
    assert total(repository) == 120


def test_the_calls_and_alerts_of_format_1_are_read_from_the_trail_once(repository, clock):
    old = str(uuid.uuid4())
    repository.write(old, lambda it: it.note("alert", "1001", reason="wrong_voice"))
    repository.write(old, lambda it: it.note("call_ended", "1001", outcome="denied"))
    note(repository, "unlocked", "1001")
    clock.ahead = 1  # calls of one millisecond have no order
    new = called(repository)
    journal.catch_up(repository)
    [alert] = alerts.search(repository).items
    alerts.close(repository, "test", [alert.position], "seen")
    journal.after_restore(repository)
    journal.catch_up(repository)
    assert found(repository, account="1001") == [new, old]
    assert found(repository, caller=PHONE) == [new]
    assert (total(repository), alerts.search(repository).items) == (2, [])


def test_forgetting_leaves_the_number_only_with_other_accounts_and_damage_does_not_block(
    repository,
):
    called(repository)
    damaged = damage(repository, calls.CALLS.prefix)
    kept, alone, other = (called(repository, number) for number in ("1001", "", "1002"))
    alerted(repository)
    journal.forget_callers(repository, "1001", repository.clock())
    assert set(found(repository)) == {kept, alone, other}
    assert found(repository, caller=PHONE) == [other]
    assert sum(PHONE.encode() in value for _, value in repository.vault.items("")) == 1
    assert repository.vault.store.read(damaged) is None


def test_retention_spares_open_alerts_and_suspended_accounts_and_leaves_no_index(repository):
    enrol(repository, "1002")
    change(repository, "1002", suspended=True)
    gone, kept = called(repository, reference="r"), called(repository, "1002")
    position = calls.by_id(repository, gone).position
    alerted(repository)
    journal.catch_up(repository)
    journal.expire(repository, lambda _: True)
    assert (found(repository), len(alerts.search(repository).items)) == ([kept], 1)
    assert not [key for key, _ in repository.vault.sealed("") if position in key]


def test_a_match_behind_many_calls_that_do_not_match_is_on_a_later_page():
    repository = AccountRepository(Vault.in_memory(), itertools.count(1_800_000_000).__next__)
    wanted = called(repository, outcome="denied")
    for _ in range(250):
        called(repository)
    first = calls.search(repository, account="1001", outcome="denied")
    assert first.items == []
    assert found(repository, account="1001", outcome="denied", after=first.next) == [wanted]
