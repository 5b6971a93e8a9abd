"""`doctor` fails wherever `serve` would."""

import pytest

from tests.callers import enrol_at_home
from tests.support import portero

API = f"[lines]\nsip = false\n[http]\nlisten = '127.0.0.1:1'\ntoken = '{'x' * 24}'\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[http.tls]\ncertificate = 'portero.toml'\nkey = 'portero.toml'", "http"),
        ("[dialled.900]\nlanguage = 'xx'", 'unknown language "xx"'),
        ("[recordings]\nfolder = 'portero.toml/calls'", "recordings.folder"),
        ("[decision]\ncalibration = 'portero.toml'", "portero calibrate"),
    ],
)
def test_settings_that_serve_refuses(home, engines, text, cause):
    (home / "portero.toml").write_text(API + text)
    assert cause in portero("doctor", status=1).stdout
    assert cause in portero("serve", status=2).stderr


def test_it_gives_the_threshold_and_notices_a_changed_pin_length(home, engines, monkeypatch):
    (home / "portero.toml").write_text(API)
    enrol_at_home()
    assert "threshold  a cosine of 0." in portero("doctor").stdout
    monkeypatch.setenv("PORTERO_DIALOGUE__PIN_LENGTH", "4")
    assert "dialogue.pin_length" in portero("doctor", status=1).stdout
