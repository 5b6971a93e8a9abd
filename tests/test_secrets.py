"""The example scripts take every transition. Nothing that they leave behind holds a secret."""

import logging
import re

import pytest
from prometheus_client import generate_latest
from pydantic import SecretStr

from portero.accounts.layout import AUDIT, CALLS, OUTBOX
from portero.accounts.repository import AccountRepository
from portero.config.http import Webhook
from portero.server.metrics import Metrics, Tally
from portero.simulation.loading import load
from portero.simulation.runner import ScriptRunner
from portero.simulation.script import Step
from tests.support import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/scripts/*")), ids=lambda p: p.stem)
def test_no_pin_code_or_key_is_in_a_log_an_event_a_metric_or_the_store(path, home, caplog):
    caplog.set_level(logging.DEBUG)
    script, metrics = load(path), Metrics()
    runner = ScriptRunner(script, path)
    hook = Webhook(url="http://127.0.0.1", secret=SecretStr("never posted, so never used"))
    runner.settings = runner.settings.model_copy(update={"webhook": hook})
    runner.repository = repository = AccountRepository.open(
        runner.settings, runner.repository.clock
    )
    entered = set()
    with runner:
        for call in script.calls:
            played = runner.play(call)
            assert not played.caller.failure
            metrics.count(Tally.of_call(played.call))
            steps = [step for step in played.caller.told if isinstance(step, Step)]
            entered |= {(step.press or step.say or "").rstrip("#") for step in steps}

    secrets = {each for each in entered if re.fullmatch(r"\d{6}|\d{10}", each)}
    keys = [bytes.fromhex((home / "portero.key").read_text()), repository.secret("token")]
    events = [value for kind in (AUDIT, CALLS, OUTBOX) for _, value in repository.vault.items(kind)]
    files = [file.read_bytes() for file in home.glob("portero.db*")]
    logged = [(record.getMessage(), getattr(record, "details", "")) for record in caplog.records]
    left = b" ".join([repr(logged).encode(), generate_latest(metrics.registry), *events, *files])
    assert secrets
    assert b"Keyed" in left and b"call_ended" in left and b"portero_calls_total" in left
    assert not secrets & set(map(bytes.decode, re.findall(rb"(?<![\w.])\d+\b", left)))
    assert not [key for key in keys if key in left or key.hex().encode() in left]
