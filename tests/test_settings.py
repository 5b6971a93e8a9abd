import pytest

from portero.config.sources import load
from portero.errors import PorteroError
from tests.support import portero


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[sip]\nlnes = 8", 'sip.lnes: unknown key; did you mean "lines"?'),
        ("[dialogue]\npin_length = 3", "dialogue.pin_length: should be greater than or equal to 4"),
        ("[dialogue]\nrandom_digits = 'never'", "should be 'always' or 'in-doubt'"),
        ("[sip]\nlisten = '5060'", "such as 127.0.0.1:5060"),
        ("[sip]\nlisten = '192.0.2.1:5060'", "say who may call"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (f"[http]\nlisten = '192.0.2.1:80'\ntoken = '{'x' * 24}'", "set tls"),
        ('[route]\nservice = "sip:a@b>\\r\\nX: y"', "route.service: should be a SIP address"),
        (
            "[dialled.900]\nlangage = 'es'",
            'dialled.900.langage: unknown key; did you mean "language"?',
        ),
        ("[decision]\nfalse_accept_rate = nan", "finite"),
        ("[sip\n", "line 1"),
    ],
)
def test_a_wrong_setting_names_the_file_the_key_and_what_would_be_right(home, text, message):
    (home / "portero.toml").write_text(text)
    with pytest.raises(PorteroError) as refusal:
        load()
    assert str(refusal.value).startswith(f"{home / 'portero.toml'}: ")
    assert message in str(refusal.value)


def test_the_environment_overrides_the_file_and_a_flag_overrides_both(home, monkeypatch):
    (home / "portero.toml").write_text(
        "\ufeff[sip]\r\nlines = 1\r\ndrain_seconds = 1\r\nrtp_port = 1"
    )
    monkeypatch.setenv("PORTERO_SIP__LINES", "2")
    monkeypatch.setenv("PORTERO_SIP__RTP_PORT", "2")
    sip = load(sip__lines=3).sip
    assert (sip.drain_seconds, sip.rtp_port, sip.lines) == (1, 2, 3)


def test_a_wrong_variable_is_named_and_its_value_is_not(monkeypatch):
    monkeypatch.setenv("PORTERO_HTTP__TOKEN", "hunter2")
    said = portero("accounts", "list", status=2).stderr
    assert "PORTERO_HTTP__TOKEN: http.token" in said
    assert "hunter2" not in said


def test_the_dialled_number_picks_the_service_and_the_language(home):
    (home / "portero.toml").write_text(
        "[route]\nservice = 'sip:a@x'\nagent = 'sip:b@x'\n[dialled.900]\nservice ="
        " 'sip:c@x'\nlanguage = 'eu'"
    )
    own, other = load().route_for("900"), load().route_for("fr")
    assert (own.service, own.agent, own.language) == ("sip:c@x", "sip:b@x", "eu")
    assert (other.service, other.language) == ("sip:a@x", "fr")


def test_a_misspelt_section_in_a_variable_is_not_ignored(monkeypatch):
    monkeypatch.setenv("PORTERO_STOER__REDIS", "redis://127.0.0.1")
    with pytest.raises(PorteroError, match=r'PORTERO_STOER__REDIS: .* did you mean "store"'):
        load()


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("[webhook]\nurl = 'http://127.0.0.1'", "webhook.secret"),
        ("[sip.registration]\nuri = 'sip:a@x'\nregistrar = 'sip:x'\nuser = 'a'", "password"),
    ],
)
def test_only_the_server_needs_its_secrets(home, text, key):
    (home / "portero.toml").write_text(text)
    portero("accounts", "add", "1001")
    assert f"{key} is not set" in portero("serve", status=2).stderr
    assert f"{key} is not set" in portero("doctor", status=1).stdout
