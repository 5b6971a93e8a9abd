"""Files of accounts, as core systems and spreadsheets write them."""

import csv
import random

import openpyxl
import pytest

from portero.accounts.headings import NamedColumns
from portero.accounts.importing import read_accounts
from portero.accounts.plans import plan_import
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.config.settings import DialogueSettings
from portero.config.sources import load
from portero.errors import PorteroError
from tests.stores import enrol, operator
from tests.support import portero

LISTING = """\
SHARE DRAFT HOLDERS
As of 02/01/2027

Member #,First Name,Last Name,Home Phone,Cell,City
00310,Inés,Vidal,(212) 555-0111 x9,212.555.0112,"Troy, NY"
="00320",Bo,Lind,n/a,,=HYPERLINK(1)
00320,Joint,Owner,,,Rome
00330-L2,Cy,Orr,,,Rye
00340,Di,Poe,555-0114,,Utica
Total: 5
"""


@pytest.fixture
def site(clock, monkeypatch):
    monkeypatch.setenv("PORTERO_DIALOGUE__COUNTRY", "US")
    return AccountRepository.open(load(), clock)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.csv"


def read(path, text=None, sheet=None, **named):
    if text is not None:
        path.write_text(text)
    return read_accounts(path, DialogueSettings(country="US"), NamedColumns(**named), sheet)


def held(file):
    return [(row.account.number, row.account.label, *row.account.phones) for row in file.rows]


def test_every_doubtful_row_is_listed_and_the_others_can_be_imported(site, path):
    path.write_bytes(LISTING.encode("cp1252"))
    said = portero("accounts", "import", path, status=2).stderr
    assert [line for line in range(1, 11) if f"portero: {path}:{line}:" in said] == [7, 8, 9]
    assert "Not stored: 'City'" in said
    assert not portero("accounts", "import", path, "--skip-doubtful", "--dry-run").stdout
    assert not list(site.accounts())
    printed = portero("accounts", "import", path, "--skip-doubtful").stdout
    first, second = csv.DictReader(printed.splitlines())
    assert (first["account"], first["First Name"], first["City"]) == ("00310", "Inés", "Troy, NY")
    assert (second["account"], second["City"]) == ("00320", "'=HYPERLINK(1)")
    account = site.existing("00310")
    assert (account.label, account.phones) == ("Inés Vidal", ("+12125550111", "+12125550112"))
    assert account.code.secret.matches(first["code"])


def test_tomorrows_file_adds_what_is_new_and_updates_when_asked(site, path, clock):
    def load_file(text, **options):
        codes = {}
        operator(site).apply(plan_import(site, read(path, text), **options), codes.update)
        return list(codes)

    enrol(site, "9", "+12125550109")
    assert load_file("account,name\n1,Ana\n2,Bo\n") == ["1", "2"]
    operator(site).erase("2")
    tomorrow = "account,name\n1,Ana Gil\n2,Bo\n3,Cy\n9,Di\n"
    assert load_file(tomorrow) == ["3"]
    assert site.existing("1").label == "Ana"
    assert load_file(tomorrow, update=True, reissue=True) == []
    assert [account.label for account in site.accounts()] == ["Ana Gil", "", "Cy", "Di"]
    assert site.tied_to("+12125550109") == "9"
    clock.ahead = 8 * DAY
    assert load_file(tomorrow, reissue=True) == ["1", "3"]
    assert site.existing("9").enrolment


def test_a_number_that_has_lost_its_zeros_is_not_added_as_another(site, path):
    enrol(site, "00310")
    plan = plan_import(site, read(path, "account\n310\n311\n"))
    assert [new.number for new in plan.added] == ["311"]
    assert "00310" in plan.doubts[2]


@pytest.mark.parametrize(
    "header",
    ["Account,Name,Phone number", "ACCT_NO;CUSTOMER_NAME;MOBILE", "Nº de cuenta|Nombre|Teléfono"],
)
def test_usual_headings_are_known(path, header):
    delimiter = next(each for each in ",;|" if each in header)
    file = read(path, f"{header}\n{delimiter.join(['7', 'Ana', '2125550107'])}")
    assert held(file) == [("7", "Ana", "+12125550107")]


@pytest.mark.parametrize("name", ["蛊焊长楞" * 4, "Łukasz Żółć", "Ömer Şahin", "Иван", "Núñez"])
def test_a_name_in_utf_8_is_never_read_as_windows_1252(path, name):
    path.write_bytes(f"account,name\n7,{name}\n8,an ordinary name in Latin letters\n".encode())
    assert held(read(path))[0] == ("7", name)


def test_other_headings_can_be_mapped(path):
    text = "Account No,Member No,Holder,Ring,Phone\n1,7,Ana,2125550107,x\n"
    with pytest.raises(PorteroError, match="'Account No' or 'Member No'"):
        read(path, text)
    file = read(path, account="member no", label=["Holder"], phones=["Ring"])
    assert held(file) == [("7", "Ana", "+12125550107")]
    with pytest.raises(PorteroError, match="no column 'Mobile'"):
        read(path, account="member no", phones=["Mobile"])


@pytest.mark.parametrize(
    "rest", ["", "\n", "\n3,Cy\n", '\n3,"Cy"\n4,Di\n', "\n3,Cy" * 40_000], ids=len
)
def test_a_quote_that_is_not_closed_is_refused_with_its_line(path, rest):
    with pytest.raises(PorteroError, match=r"in\.csv:4: a quote"):
        read(path, f'account,label\n1,"Ana\nGil"\n2,"Bo{rest}')


def workbook(path, *titles):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for sheet in map(book.create_sheet, titles):
        for row in (["Members"], [], ["Member Number", "Name", "Phone"], [310, "Ana", 2125550107]):
            sheet.append(row)
        sheet["A4"].number_format = "00000"
    book.save(path)


def test_a_workbook_is_read_as_it_is_shown(path):
    workbook(path, "North")
    assert held(read(path)) == [("00310", "Ana", "+12125550107")]
    workbook(path, "North", "South")
    with pytest.raises(PorteroError, match="sheets North, South"):
        read(path)
    assert read(path, sheet="South").rows


@pytest.mark.parametrize(("kind", "count"), [("csv", 400), ("xlsx", 60)])
def test_a_mangled_file_is_read_or_refused(path, kind, count):
    workbook(path, "North") if kind == "xlsx" else path.write_text(LISTING)
    whole, rng, refusals = path.read_bytes(), random.Random(1), []
    for _ in range(count):
        at, scrap = rng.randrange(len(whole)), rng.choice(b'"\0\r\n,;=\xff\x81#+')
        path.write_bytes(whole[:at] + bytes([scrap]) + whole[at + rng.choice([0, 1, 9, 999]) :])
        try:
            assert all(row.account.number.isdecimal() for row in read(path).rows)
        except PorteroError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < count
    assert all(refusal.startswith(str(path)) for refusal in refusals)


def test_a_site_with_an_account_length_gets_its_zeros_back(path):
    path.write_text("account\n310\n00310\n123456\n")
    file = read_accounts(path, DialogueSettings(account_length=5), NamedColumns())
    assert held(file) == [("00310", "")]
    assert list(file.doubts) == [3, 4]


def test_a_long_import_that_is_cut_short_is_finished_by_running_it_again(site, path, monkeypatch):
    def taken_meanwhile(codes):
        printed.update(codes)
        enrol(site, "4")

    monkeypatch.setattr("portero.accounts.operators._CODES_AT_ONCE", 2)
    file, printed = read(path, "account\n1\n2\n3\n4\n5\n"), {}
    with pytest.raises(PorteroError, match="2 of the codes are stored"):
        operator(site).apply(plan_import(site, file), taken_meanwhile)
    operator(site).apply(plan_import(site, file), printed.update)
    assert all(site.existing(number).code.secret.matches(printed[number]) for number in "1235")
