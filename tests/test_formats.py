"""What a released Portero stored opens, whole. tests/formats/N was written by format N."""

import shutil

import pytest

from portero.accounts.book import Book
from portero.accounts.vault import Vault
from portero.config.settings import StoreSettings
from portero.ivr.scripts.audio import AudioStage
from portero.ivr.site import Site
from tests.callers import GET_IN, play, stage
from tests.support import ROOT, portero


@pytest.mark.parametrize("source", ["portero.db", "backup"])
@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/formats/*")), ids=lambda folder: folder.name
)
def test_the_owner_still_gets_in(folder, source, home, engines, neural):
    shutil.copy(folder / "test.key", home / "portero.key")
    shutil.copy(folder / source, home)
    if source == "backup":
        portero("accounts", "restore", home / "backup")
    vault = Vault.open(StoreSettings())
    written = Book(vault).existing("1001").changed
    book = Book(vault, lambda: written + 60)
    assert [(each.number, each.state(book.clock())) for each in book.accounts()] == [
        ("1001", "enrolled"),
        ("1002", "awaiting enrolment"),
        ("1003", "erased"),
    ]
    assert book.tied_to("+34910000002") == "1002"
    assert [entry.event for entry in book.trail("1003")] == ["added", "code_issued", "erased"]
    with stage("channel: {seed: 7}", AudioStage) as site:
        site.site = Site(site.settings, book, engines.voices)
        play(site, GET_IN)
        play(site, GET_IN, "denied", "tenor")
