"""Scripts that are too large or mangled get a refusal that names the file."""

import random

import pytest

from portero.errors import PorteroError
from portero.simulation.loading import load
from tests.support import ROOT

LAUGHS = "a: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 9)
)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("calls: [" + "a," * 990_000 + "]", "50000 in a list"),
        ("calls: " + "[" * 1_000_000, "deep|depth"),
        ("calls: &a [*a]", "10 deep"),
        (LAUGHS, "300000 values"),
        ("".join(f"k{n}: 1\n" for n in range(5000)), "100 keys"),
        ("calls: [{steps: [expect: " + "a" * 1_000_000 + "]}]", "5000 characters"),
        ("calls: [{steps: [press: *]}]", 'put "\\*" in quotes'),
        ("calls:\n\t- steps: []", "not tabs"),
    ],
    ids=range(8),
)
def test_a_script_past_a_limit_is_refused(text, fault, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(PorteroError, match=rf"a\.yaml:\d+: .*({fault})"):
        load(tmp_path / "a.yaml")


def test_a_mangled_script_loads_or_is_refused(tmp_path):
    rng, refusals = random.Random(1), []
    whole = (ROOT / "examples/scripts/get-in.yaml").read_bytes()
    scraps = rb'[ ] { } : - ? *a &a !!int "\ud800" "\0" "\U7fffffff" %YAML --- << .nan'.split()
    for _ in range(400):
        at, scrap = rng.randrange(len(whole)), rng.choice([*scraps, b"\0", b"\xff", b"\n", b"\t"])
        (tmp_path / "a.yaml").write_bytes(whole[:at] + scrap + whole[at + rng.randrange(9) :])
        try:
            assert load(tmp_path / "a.yaml").calls
        except PorteroError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 400
    assert all("a.yaml" in refusal for refusal in refusals)
