"""The back office's API, and its roles."""

import csv
import io
import re
from datetime import date, timedelta

import pytest
from fastapi.testclient import TestClient

from portero.accounts import backup, journal, trail
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.accounts.staff import Staff
from portero.accounts.vault import Vault
from portero.auth.fusion import Reason
from portero.config.sources import load
from portero.errors import StoreDown
from portero.server.back_office import false_accepts
from portero.server.back_office.explanations import explain
from tests.callers import GET_IN, PIN, TO_THE_PIN, play, runner
from tests.office import PHONE, alerted, called, holding, measured, site
from tests.stores import damage, enrol, note
from tests.support import portero

READERS = "read-only help-desk fraud"
WHO_MAY = {  # besides an administrator
    "GET /(accounts|calls|alerts|overview|metrics).*": READERS,
    "GET /audit": "read-only fraud",
    "(POST|PATCH) /accounts(/{number}(/(code|reset-pin|add-occasion|unlock))?)?": "help-desk",
    "POST /accounts/{number}/suspend": "help-desk fraud",
    "POST (/accounts/{number}/resume|/alerts/close)|.* /watchlist.*": "fraud",
    "DELETE /accounts/{number}|POST /accounts/(import|codes)|.* /operators.*": "",
}
BODIES = {
    "POST /accounts": {"number": "7"},
    "PATCH /accounts/{number}": {},
    "POST /alerts/close": {"ids": [], "note": "seen"},
    "POST /operators": {"name": "x", "role": "fraud", "kind": "token"},
    "PATCH /operators/{name}": {"role": "fraud"},
}


@pytest.fixture
def memory(clock):
    return AccountRepository(Vault.in_memory(), clock)


@pytest.fixture
def admin(repository):
    return holding(site(repository), repository, "administrator")


def test_each_role_may_do_its_job_and_no_more(memory):
    app, everyone = site(memory), [*READERS.split(), "service", "administrator"]
    clients = {role: holding(app, memory, role) for role in everyone}
    routes = [
        f"{method.upper()} {path}"
        for path, methods in app.openapi()["paths"].items()
        for method, about in methods.items()
        if not {"site", "conversations"} & set(about.get("tags", ["site"]))
    ]
    assert len(routes) > 25
    for route in routes:
        [allowed] = [roles for pattern, roles in WHO_MAY.items() if re.fullmatch(pattern, route)]
        method, path = route.format(number=1, call_id="a" * 16, name="x", voice="a" * 12).split()
        assert TestClient(app).request(method, path).status_code == 401
        for role, client in clients.items():
            status = client.request(method, path, json=BODIES.get(route)).status_code
            may = role in [*allowed.split(), "administrator"]
            assert (status not in (401, 403)) == may, (route, role, status)


def test_a_token_is_named_in_the_trail_kept_hashed_and_revoked_at_once(repository, tmp_path):
    token = portero("operators", "add", "crm", "--role", "help-desk", "--token").stdout.strip()
    crm = TestClient(site(repository), headers={"Authorization": f"Bearer {token}"})
    assert crm.post("/accounts", json={"number": "1001"}).status_code == 201
    assert {entry["by"] for entry in crm.get("/accounts/1001/audit").json()} == {"token crm"}
    assert not any(token[-48:].encode() in value for _, value in repository.vault.items(""))
    forged = {"Authorization": f"Bearer {token[:-48]}{'0' * 48}"}
    assert crm.get("/accounts", headers=forged).status_code == 401
    backup.back_up(repository, "test", tmp_path / "backup")
    portero("operators", "revoke", "crm")
    assert crm.get("/accounts").status_code == 401
    backup.restore(repository, "test", tmp_path / "backup", keep_secrets=True)
    assert crm.get("/accounts").status_code == 401


@pytest.mark.parametrize("loss", ["the store", "the entry"])
def test_a_restore_brings_back_no_secret_unless_it_is_told_to(loss, home, tmp_path):
    repository = AccountRepository.open(load())
    token = Staff(repository).add("crm", "help-desk", "token")
    backup.back_up(repository, "test", tmp_path / "backup")
    Staff(repository).revoke("crm")
    if loss == "the entry":
        damage(repository, "staff/")
    else:
        del repository
        (home / "portero.db").unlink()
    assert "operators reset" in portero("accounts", "restore", tmp_path / "backup").stderr
    staff = Staff(AccountRepository.open(load()))
    assert (staff.by_token(token), staff.get("crm").state) == (None, "needs a reset")
    portero("accounts", "restore", tmp_path / "backup", "--keep-secrets")
    assert staff.by_token(token).role == "help-desk"


def test_an_administrator_cannot_shut_themselves_out_or_take_a_name_twice(memory):
    admin = holding(site(memory), memory, "administrator")
    assert admin.delete("/operators/administrator-app").status_code == 409
    new = {"name": "ivr", "role": "service", "kind": "token"}
    assert [admin.post("/operators", json=new).status_code for _ in "12"] == [201, 409]
    assert "secret" not in admin.get("/operators").text
    assert Staff(memory).get("ivr").role == "service"


def test_a_denied_call_is_found_explained_and_told_without_its_digits():
    with runner() as scripted:
        play(scripted, f"{TO_THE_PIN}, say: 913572, repeat, repeat", "denied")
        play(scripted, GET_IN)
        desk = holding(site(scripted.repository), scripted.repository, "help-desk")
    granted, denied = desk.get("/calls?account=1001").json()["items"]
    assert (granted["explanation"], denied["explanation"]["remedy"]) == (None, "reset-pin")
    told = desk.get(f"/calls/{denied['id']}/timeline").json()["timeline"]
    lines = [line["text"] for line in told["lines"]]
    assert {"Please say your PIN.", "speaks", "[denied: wrong PIN]"} <= set(lines)
    assert not re.search("[0-9]", " ".join(lines))
    assert [(turn["step"], turn["answer"]) for turn in told["turns"][:3]] == [
        ("menu", "keys"),
        ("who", "keys"),
        ("pin", "speech"),
    ]
    assert PIN not in str([it["details"] for it in desk.get("/accounts/1001/audit").json()])


def test_every_reason_has_plain_words_and_the_line_picks_the_advice():
    assert all(explain({"reason": reason}).advice for reason in Reason)
    doubt = {"reason": "voice_in_doubt", "snr": 30.0, "enrolment_snr": 32.0}
    assert "very noisy" in explain(doubt | {"snr": 8.0}).reason
    other = explain(doubt | {"other_phone": True})
    assert ("different phone" in other.reason, other.remedy) == (True, "add-occasion")
    assert explain({"reason": "wrong_voice", "other_phone": True}).remedy == "suspend"


def test_the_overview_counts_by_day_and_language_before_and_after_they_are_added_up(
    repository, admin, clock
):
    clock.ahead = -2 * DAY
    called(repository, language="es")
    journal.catch_up(repository)
    clock.ahead = 0
    for outcome in ("granted", "granted", "enrolled"):
        called(repository, outcome=outcome)
    called(repository, outcome="incomplete", last_step="pin")
    shown = admin.get("/overview?days=7").json()
    assert (shown["total"]["calls"], shown["total"]["got_in"]) == (5, 0.75)
    assert shown["left_at"] == {"pin": {"incomplete": 1}}
    assert [day["calls"] for day in shown["days"].values()] == [0, 0, 0, 0, 1, 0, 4]
    assert admin.get("/overview?language=es").json()["total"]["calls"] == 1
    journal.catch_up(repository)
    assert admin.get("/overview?days=7").json() == shown


def test_the_overview_has_the_false_accept_rate_of_each_day_and_language(repository, admin, clock):
    def rates(query, part):
        shown = admin.get(f"/overview?days=3{query}").json()[part]
        return [each["false_accepts"] and each["false_accepts"]["rate"] for each in shown.values()]

    clock.ahead = -2 * DAY
    measured(repository, en=0.003)
    clock.ahead = 0
    measured(repository, en=0.005)
    measured(repository, en=0.001, es=0.002)
    assert rates("", "days") == [0.003, None, 0.002]
    assert rates("&language=en", "days") == [0.003, None, 0.001]
    assert rates("", "languages") == [0.002, 0.001]
    assert admin.get("/overview?language=fr").json()["total"]["false_accepts"] is None


def test_a_language_with_too_few_voices_has_no_rate():
    with runner() as scripted:
        false_accepts.measure(scripted.services)
        [made] = false_accepts.between(scripted.repository, date.min, date.max).values()
    assert made.estimates == ()


def test_alerts_are_grouped_and_closed_once_with_a_note(repository, admin):
    for number, caller in (("1", PHONE), ("2", "911234567"), ("2", "+15552223333")):
        alerted(repository, number, caller)
    by_caller = admin.get("/alerts/groups?by=caller").json()["items"]
    assert [group["accounts"] for group in by_caller] == [["1", "2"], ["2"]]
    ids = [alert["id"] for alert in admin.get("/alerts?account=2").json()["items"]]
    assert admin.post("/alerts/close", json={"ids": ids, "note": " "}).status_code >= 400
    closing = {"ids": ids, "note": "the owner's son"}
    assert [admin.post("/alerts/close", json=closing).json()["closed"] for _ in "12"] == [2, 0]
    assert [group["accounts"] for group in admin.get("/alerts/groups").json()["items"]] == [["1"]]
    closed = admin.get("/alerts?closed=true").json()["items"]
    assert [alert["closed"]["by"] for alert in closed] == ["token administrator-app"] * 2


def test_erasure_removes_the_callers_number_even_from_the_call_that_asked_for_it(repository, admin):
    enrol(repository, phone=PHONE)
    called(repository)
    alerted(repository)
    assert [it["number"] for it in admin.get("/accounts", params={"phone": PHONE}).json()] == [
        "1001"
    ]
    assert admin.delete("/accounts/1001").status_code == 204
    called(repository, outcome="erased")
    assert len(admin.get("/calls?account=1001").json()["items"]) == 2
    assert not any(PHONE[3:].encode() in value for _, value in repository.vault.items(""))


def test_a_long_trail_is_paged_from_its_end_and_exported_whole(memory):
    memory.write("test", lambda it: [it.note("attempt", "1001", n=n) for n in range(900)])
    note(memory, "attempt", "10011")
    latest = list(trail.latest(memory, "1001"))
    assert [entry.details["n"] for _, entry in latest] == list(range(899, -1, -1))
    assert list(trail.latest(memory, "1001", latest[449][0])) == latest[450:]
    auditor = holding(site(memory), memory, "read-only")
    assert [it["event"] for it in auditor.get("/audit").json()].count("attempt") == 901


def test_an_export_has_the_consent_shows_damage_and_runs_no_formula(repository, admin):
    enrol(repository)
    admin.post("/accounts/1001/suspend", json={"reason": "=cmd|' /C calc'!A0"})
    damage(repository, "audit/1001/")
    rows = list(csv.DictReader(io.StringIO(admin.get("/audit?format=csv&account=1001").text)))
    events = ["damaged", "code_issued", "enrolled", "suspended", "exported"]
    assert [row["event"] for row in rows] == events
    assert rows[3]["reason"] == "'=cmd|' /C calc'!A0"
    today, later = date.today(), date.today() + timedelta(2)
    [proof] = admin.get(f"/audit?account=1001&since={later}").json()
    assert proof["details"]["consent"] is True
    assert admin.get(f"/audit?since={later}").json() == []
    assert {it["account"] for it in admin.get(f"/audit?until={today}").json()} == {"", "1001"}


def test_an_import_with_a_doubtful_row_changes_nothing_until_that_is_skipped(memory):
    admin, file = holding(site(memory), memory, "administrator"), "Acct No,City\n7,Lugo\n1e5,Vic\n"
    report = admin.post("/accounts/import", content=file).json()
    assert (report["done"], list(report["doubts"]), list(memory.accounts())) == (False, ["3"], [])
    report = admin.post("/accounts/import?skip_doubtful=true", content=file).json()
    [header, (number, code, city)] = report["codes"]
    assert (header, city) == (["account", "code", "City"], "Lugo")
    assert memory.existing(number).code.secret.matches(code)
    [_, (_, code, _)] = admin.post("/accounts/codes?replace=true").json()["codes"]
    assert memory.existing(number).code.secret.matches(code)
    assert admin.post("/accounts/import", content="a,b\n").json()["detail"].startswith("the file:")


def test_an_import_that_the_store_cuts_short_still_gives_the_codes_that_were_stored(
    memory, monkeypatch
):
    admin, commit = holding(site(memory), memory, "administrator"), memory.vault.store.commit

    def fill_up(changes):
        if memory.account("2"):
            raise StoreDown("the disk is full")
        return commit(changes)

    monkeypatch.setattr("portero.accounts.operators._CODES_AT_ONCE", 2)
    monkeypatch.setattr(memory.vault.store, "commit", fill_up)
    report = admin.post("/accounts/import", content="account\n1\n2\n3\n").json()
    assert (report["done"], "disk is full" in report["stopped"]) == (False, True)
    assert [memory.existing(n).code.secret.matches(it) for n, it in report["codes"][1:]] == [
        True
    ] * 2
