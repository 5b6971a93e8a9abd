"""The example scripts take every transition. Nothing that they leave behind holds a secret."""

import logging
import re

import pytest
from prometheus_client import generate_latest
from pydantic import SecretStr

from portero.accounts.book import AUDIT, CALLS, OUTBOX, Book
from portero.accounts.vault import Vault
from portero.config.settings import Webhook
from portero.ivr.metrics import Metrics
from portero.ivr.scripts.loading import load
from portero.ivr.scripts.script import Step
from portero.ivr.scripts.stage import Stage
from tests.support import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/scripts/*")), ids=lambda p: p.stem)
def test_no_pin_code_or_key_is_in_a_log_an_event_a_metric_or_the_store(path, home, caplog):
    caplog.set_level(logging.DEBUG)
    script, metrics = load(path), Metrics()
    stage = Stage(script, path)
    hook = Webhook(url="http://127.0.0.1", secret=SecretStr("never posted, so never used"))
    stage.settings = stage.settings.model_copy(update={"webhook": hook})
    stage.book = book = Book(Vault.open(stage.settings.store), stage.book.clock)
    entered = set()
    with stage:
        for call in script.calls:
            played = stage.play(call)
            assert not played.actor.failure
            metrics.count(played.call)
            steps = [step for step in played.actor.told if isinstance(step, Step)]
            entered |= {(step.press or step.say or "").rstrip("#") for step in steps}

    secrets = {each for each in entered if re.fullmatch(r"\d{6}|\d{10}", each)}
    keys = [bytes.fromhex((home / "portero.key").read_text()), book.secret("token")]
    events = [value for kind in (AUDIT, CALLS, OUTBOX) for _, value in book.vault.items(kind)]
    files = [file.read_bytes() for file in home.glob("portero.db*")]
    logged = [(record.getMessage(), getattr(record, "details", "")) for record in caplog.records]
    left = b" ".join([repr(logged).encode(), generate_latest(metrics.registry), *events, *files])
    assert secrets
    assert b"Keyed" in left and b"call_ended" in left and b"portero_calls_total" in left
    assert not secrets & set(map(bytes.decode, re.findall(rb"(?<![\w.])\d+\b", left)))
    assert not [key for key in keys if key in left or key.hex().encode() in left]
