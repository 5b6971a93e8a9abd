"""What a released Portero stored opens, whole. tests/formats/N was written by format N."""

import shutil

import pytest

from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.services import Services
from portero.config.settings import Settings
from portero.simulation.audio import AudioRunner
from tests.callers import GET_IN, play, runner
from tests.support import ROOT, portero


@pytest.mark.parametrize("source", ["portero.db", "backup"])
@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/formats/[0-9]")), ids=lambda folder: folder.name
)
def test_the_owner_still_gets_in(folder, source, home, engines, neural):
    shutil.copy(folder / "test.key", home / "portero.key")
    shutil.copy(folder / source, home)
    if source == "backup":
        portero("accounts", "restore", home / "backup")
    vault = Vault.open(Settings())
    written = AccountRepository(vault).existing("1001").changed
    repository = AccountRepository(vault, lambda: written + 60)
    assert [(each.number, each.state(repository.clock())) for each in repository.accounts()] == [
        ("1001", "enrolled"),
        ("1002", "awaiting enrolment"),
        ("1003", "erased"),
    ]
    assert repository.tied_to("+34910000002") == "1002"
    assert [entry.event for entry in repository.trail("1003")] == ["added", "code_issued", "erased"]
    with runner("channel: {seed: 7}", AudioRunner) as site:
        site.services = Services(site.settings, repository, engines.verifier)
        play(site, GET_IN)
        play(site, GET_IN, "denied", "tenor")


def test_a_recording_of_format_1_replays_to_its_verdict(home, neural):
    shutil.copy(ROOT / "tests/formats/1/test.key", home / "portero.key")
    shutil.copy(ROOT / "tests/formats/1/portero.db", home)
    printed = portero("replay", ROOT / "tests/formats/1-recording/granted.call").stdout
    assert "Outcome: granted" in printed
    assert "The call itself was granted too" in printed
