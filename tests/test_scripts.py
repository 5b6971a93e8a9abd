import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from tests.callers import GET_IN, OWNER, enrol_at_home
from tests.support import ROOT, Serving, json_lines, needs_sip, portero

EXAMPLES = ROOT / "examples/scripts"


@pytest.fixture
def write(tmp_path):
    def write(steps, outcome="granted", head=OWNER):
        (path := tmp_path / "a.yaml").write_text(
            f"{head}\ncalls:\n  - outcome: {outcome}\n    steps:\n{steps}\n"
        )
        return path

    return write


def test_the_examples_pass_and_take_every_transition():
    printed = portero("simulate", EXAMPLES, "--coverage").stdout
    assert "never:" not in printed
    assert "never:" in portero("simulate", EXAMPLES / "get-in.yaml", "--coverage").stdout


def test_the_examples_fit_the_schema_that_is_shipped():
    schema = json.loads((ROOT / "docs/script.schema.json").read_text())
    assert schema == json.loads(portero("simulate", "--schema").stdout)
    for path in EXAMPLES.glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)


@pytest.mark.parametrize("matrix", ["en,es:gsm", "fr,ca:alaw", "gl,eu:amr"])
def test_all_three_dialogues_work_as_audio_in_every_language(matrix, neural):
    portero("simulate", EXAMPLES / "enrol.yaml", "--audio", "--matrix", matrix)


def test_the_other_examples_pass_as_audio_too(neural):
    others = (EXAMPLES / f"{name}.yaml" for name in ("get-in", "lock-out", "open-site"))
    portero("simulate", *others, "--audio")


@needs_sip
def test_the_same_script_runs_against_a_running_server(write, engines):
    enrol_at_home()
    with Serving() as server:
        portero("simulate", write(f"      [expect: menu, {GET_IN}]"), "--server", server.address)


def test_an_interrupted_prompt_is_told_from_those_that_begin_like_it(write, engines):
    steps = "press: 2, press: 1001#, press: $code, press: 1, say: name, {press: 4, interrupt: true}"
    script = write(f"      [{steps}]", "incomplete", "accounts: [{number: 1001}]")
    assert "(key_pin_6)" in portero("simulate", script, "--audio", "--verbose").stdout


def test_a_testers_own_recordings_are_a_voice(corpus, write, neural):
    own = corpus / "fsdd/george"
    steps = f"      [press: 1, press: 1001#, say: 402871, repeat]\n    voice: {own}"
    portero(
        "simulate",
        write(steps, head=f"accounts: [{{number: 1001, pin: 402871, voice: {own}}}]"),
        "--audio",
    )


def test_a_failure_shows_the_call_and_marks_the_line(write, tmp_path):
    script = write("      - press: 1\n      - expect: ask_pin\n      - say: 402871")
    printed = portero("simulate", script, "--junit", tmp_path / "junit.xml", status=1).stdout
    assert "Say your account number" in printed
    assert f">>> {script}:7: expected ask_pin, but heard: ask_account" in printed
    assert "a.yaml:7" in ElementTree.parse(tmp_path / "junit.xml").find("testcase/failure").get(
        "message"
    )
    [result] = json_lines(
        portero("simulate", write(f"      [{GET_IN}]", "denied"), "--json", status=1).stdout
    )
    assert (result["passed"], result["outcome"]) == (False, "granted")


def test_steps_left_over_when_the_call_ends_are_a_failure(write):
    assert "had ended" in portero("simulate", write(f"      [{GET_IN}, press: 1]"), status=1).stdout


def test_an_unquoted_number_keeps_its_leading_zero(write):
    steps = "      [press: 1, press: 007#, say: 012345, repeat]"
    portero("simulate", write(steps, head="accounts: [{number: 007, pin: 012345}]"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("pres: 1", 'did you mean "press"'),
        ("repaet", 'did you mean "repeat"'),
        ("expect: ask_pn", 'did you mean "ask_pin"'),
        ("press: #", "in quotes"),
        ("press: *", "in quotes"),
        ("{press: 1, say: 2}", "one thing"),
        ("{press: 1, press: 2}", "twice"),
        ("wait: 5", "with its unit"),
        ("play: pin.wav", "cannot be run as text"),
        ("&loop [*loop]", "nested"),
    ],
)
def test_a_wrong_step_is_an_error_with_its_line(write, step, message):
    said = portero("simulate", write(f"      - press: 1\n      - {step}"), status=2).stderr
    assert re.fullmatch(rf"portero: \S+a.yaml:7: .*{message}.*\n", said), said


def test_a_folder_with_no_scripts_is_a_failure(tmp_path):
    assert "no scripts" in portero("simulate", tmp_path, status=2).stderr
