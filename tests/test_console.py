"""The console in Chromium, by each role's job."""

import csv
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from portero.accounts.lockout import Lockout
from portero.accounts.repository import AccountRepository
from portero.accounts.staff import Staff
from portero.accounts.vault import Vault
from portero.accounts.watchlist import Watchlist
from tests.browser import QUIET
from tests.office import PASSWORD, PHONE, alerted, called, measured, person, site
from tests.stores import change, enrol, note
from tests.support import program

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    flags = [*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        expect.set_options(30_000)
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def repository(monkeypatch):
    monkeypatch.setenv("PORTERO_WATCHLIST__ENABLED", "true")
    repository = AccountRepository(Vault.in_memory())
    enrol(repository, phone=PHONE)
    change(repository, "1001", label=MARKUP)
    return repository


@pytest.fixture
def page(chromium, repository):
    """It must break no content policy, and ask for nothing outside the console."""
    listener = socket.create_server(("127.0.0.1", 0))
    console = f"http://127.0.0.1:{listener.getsockname()[1]}/console/"
    server = uvicorn.Server(uvicorn.Config(site(repository), log_config=None))
    (thread := threading.Thread(target=server.run, args=[[listener]])).start()
    asked, complaints = [], []
    with chromium.new_context(base_url=console) as context:
        context.on("request", lambda request: asked.append(request.url))
        context.on("console", lambda message: complaints.append(message.text))
        yield context.new_page()
    server.should_exit = True
    thread.join()
    assert ([url for url in asked if not url.startswith(console)], complaints) == ([], [])


def sign_in(page, name, password=PASSWORD):
    page.goto("")
    type_in(page, "Name", name, password)


def type_in(page, first, *texts):
    """By keyboard alone, from the field that the page puts the focus in."""
    expect(page.get_by_label(first)).to_be_focused()
    for count, text in enumerate(texts, 1):
        page.keyboard.insert_text(text)
        if count < len(texts):
            page.keyboard.press("Tab")
    with next_page(page):
        page.keyboard.press("Enter")


def press(page, name, role="button"):
    with next_page(page):
        page.get_by_role(role, name=name).first.press("Enter")


def download(page, name):
    with page.expect_download() as coming:
        page.get_by_role("button", name=name).press("Enter")
    return coming.value.path().read_text().splitlines()


@contextmanager
def next_page(page):
    """Waits until it is drawn, as a person does. Only then has it placed the focus."""
    with page.expect_navigation():
        yield
    page.evaluate("() => new Promise(requestAnimationFrame)")


def shows(page, text):
    expect(page.locator("main")).to_contain_text(text)


def test_the_help_desk_sees_why_an_owner_was_denied_and_lets_them_add_their_new_phone(
    page, repository
):
    note(repository, "denied", "1001", reason="voice_in_doubt", other_phone=True)
    change(repository, "1001", lockout=Lockout(failures=5, until=repository.clock() + 3000))
    sign_in(page, person(repository, "help-desk").name)
    press(page, "Accounts", "link")
    type_in(page, "Account number, or phone", "+34 911 23 45 67")
    press(page, "1001", "link")
    shows(page, "a different phone from the enrolment's")
    shows(page, MARKUP)
    expect(page.get_by_text("Erase")).to_have_count(0)
    press(page, "Unlock")
    shows(page, "The account is unlocked.")
    page.get_by_text("Change the label or phones").press("Enter")
    page.get_by_label("Phones").fill(f"{PHONE}, +34 600 000 002")
    press(page, "Save")
    shows(page, "+34600000002")
    press(page, "Code to add a recording")
    code = page.locator(".secret").inner_text().replace(" ", "")
    assert repository.existing("1001").code.secret.matches(code)
    assert {entry.by for entry in list(repository.trail("1001"))[-3:]} == {"staff help-desk"}


def test_an_analyst_follows_one_number_across_accounts_and_stops_it(page, repository):
    for number in ("1001", "1002"):
        alerted(repository, number, MARKUP)
    timeline = [(0, "pin", "portero", "ask_pin"), (4, "pin", "caller", "heard")]
    call = called(repository, "1001", MARKUP, "denied", timeline, reason="wrong_voice")
    watchlist = Watchlist(repository, 90)
    voice = watchlist.note_attack(None, b"a voiceprint", "1001", call)
    sign_in(page, person(repository, "fraud").name)
    press(page, "Alerts", "link")
    press(page, "By caller's number", "link")
    press(page, "2 alerts", "link")
    page.get_by_label("Note").fill("case 2041")
    press(page, "Close the ticked alerts")
    shows(page, "No alert is open.")
    press(page, "Watchlist", "link")
    page.get_by_placeholder("Why").fill("case 2041")
    press(page, f"List {voice}")
    shows(page, "The voice is listed.")
    with next_page(page):
        page.locator(f"a[href$='{call}']").press("Enter")
    shows(page, "Please say your PIN.")
    press(page, "1001", "link")
    page.get_by_text("Suspend the account", exact=True).press("Enter")
    page.get_by_label("Reason").fill("case 2041")
    press(page, "Suspend")
    shows(page, "The account is suspended.")
    assert repository.existing("1001").suspended
    assert watchlist.voices()[0].listed_by == "staff fraud"


def test_an_auditor_finds_a_call_and_exports_its_account_but_can_change_nothing(page, repository):
    called(repository, reference="order-7")
    measured(repository, es=0.00082)
    called(repository, "", outcome="incomplete", last_step="menu")
    sign_in(page, person(repository, "read-only").name)
    shows(page, "50.0%")
    shows(page, "The main menu")
    shows(page, "0.082%")
    press(page, "Calls", "link")
    page.get_by_label("Reference or id").fill("order-7")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    press(page, "1001", "link")
    shows(page, "With consent")
    expect(page.locator("main button")).to_have_count(0)
    press(page, "Export its trail", "link")
    rows = list(csv.DictReader(download(page, "Download")))
    assert [row["event"] for row in rows if row["consent"]] == ["enrolled"]


def test_a_new_administrator_chooses_a_password_imports_erases_and_revokes(page, repository):
    temporary = Staff(repository).add("admin", "administrator", "person")
    sign_in(page, "admin", temporary)
    type_in(page, "Present password", temporary, PASSWORD, PASSWORD)
    shows(page, "Your password is changed")
    with next_page(page):
        page.goto("import")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"Acct No,Town\n1002,=1+1\n"}
    page.get_by_label("File").set_input_files(file)
    [_, (number, code, town)] = csv.reader(download(page, "Import, and download"))
    assert (repository.existing(number).code.secret.matches(code), town) == (True, "'=1+1")
    with next_page(page):
        page.goto("accounts/1001")
    page.get_by_text("Erase the account").press("Enter")
    page.get_by_label("Type its number").fill("1001")
    press(page, "Erase for good")
    shows(page, "The account is erased.")
    assert repository.existing("1001").is_blank
    with next_page(page):
        page.goto("operators")
    page.get_by_label("Name").fill("ivr")
    page.get_by_label("Kind").select_option("token")
    page.get_by_label("Role").select_option("service")
    press(page, "Add")
    token = page.locator(".secret").inner_text()
    assert Staff(repository).by_token(token).role == "service"
    press(page, "Back to the operators", "link")
    press(page, "Revoke ivr")
    shows(page, "It is revoked")
    assert Staff(repository).by_token(token) is None
