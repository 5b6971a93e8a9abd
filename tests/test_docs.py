"""The docs say what the product does: their examples are run, and their links followed."""

import itertools
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from docs.generate import pages
from portero.auth.fusion import Reason
from portero.codecs import files
from portero.codecs.audio import RATE
from portero.config.sources import load
from portero.dialogs.state import Outcome
from portero.languages.language import language
from portero.simulation.voices import Splicer
from tests.callers import PIN, enrol_at_home
from tests.support import ROOT, portero

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TESTED_ELSEWHERE = ("try", "serve", "demo", "bench", "evaluate", "calibrate")


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_generated_pages_are_up_to_date():
    assert {name: (ROOT / "docs" / name).read_text() for name in pages()} == pages()


def test_every_link_leads_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            assert (target := page.parent / path if path else page).exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)


def test_every_example_of_settings_loads_and_every_script_passes(home):
    for page in PAGES:
        for block in blocks(page, "toml"):
            (home / "portero.toml").write_text(block)
            load()
        for block in blocks(page, "yaml"):
            (home / "script.yaml").write_text(block)
            portero("simulate", home / "script.yaml")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "portero " in "".join(blocks(page, "sh"))],
    ids=lambda page: page.name,
)
def test_the_commands_run(page, tmp_path, neural):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.name == "audio.md":
        enrol_at_home()
        for name in ("pin.wav", "call.wav"):
            files.write(tmp_path / name, [Splicer(language("en"), tmp_path, 1)(PIN, "alto")])
        for name in ("enrol.tsv", "trials.tsv"):
            (tmp_path / name).write_text("speaker\tpath\na\tpin.wav\n")
    for line in re.findall(r"^portero (.*)", "".join(blocks(page, "sh")), re.M):
        words = shlex.split(line, comments=True)
        if "add-occasion" in words:
            portero("accounts", "erase", "1001")
            enrol_at_home()
        portero(*words, *["--help"] * (words[0] in TESTED_ELSEWHERE), cwd=tmp_path)


@pytest.mark.parametrize("speech", ["real", "synthetic"])
def test_the_python_example_enrols_a_voice_lets_it_in_and_keeps_another_out(
    speech, request, capsys, engines
):
    if speech == "real":
        request.getfixturevalue("neural")
        say, takes = request.getfixturevalue("say"), itertools.count()
        people = {"owner": "theo", "stranger": "george"}

        def record(voice, digits):
            return say(people[voice], digits, next(takes)), RATE
    else:
        splicer = Splicer(language("en"), ROOT)

        def record(voice, digits):
            return splicer(digits, "alto" if voice == "owner" else "bass"), RATE

    [example] = blocks(ROOT / "docs/python.md", "python")
    exec(example, {"record": record})
    assert capsys.readouterr().out.split() == ["enrolled", "granted", "denied"]


def test_every_reason_and_outcome_is_explained():
    page = (ROOT / "docs/reasons.md").read_text()
    assert [code for code in (*Reason, *Outcome) if f"`{code}`" not in page] == []


def test_every_file_that_the_architecture_names_is_there():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert named
    assert [
        name for name in named if not list(ROOT.glob(f"*/{name}")) and not (ROOT / name).exists()
    ] == []


def test_every_command_has_an_example_in_its_help():
    from typer.main import get_command

    from portero.cli.main import app

    for command in get_command(app).commands.values():
        for each in getattr(command, "commands", {"": command}).values():
            assert "Example: portero " in each.help, each.name


def test_the_wheel_installs_and_runs_from_any_folder(tmp_path, engines, monkeypatch):
    def pip(*arguments):
        subprocess.run(
            [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True
        )

    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    [wanted] = tmp_path.glob("*.whl")
    assert sum(entry.file_size for entry in zipfile.ZipFile(wanted).infolist()) < 15_000_000
    pip("install", wanted, "--target", tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = subprocess.check_output(
        [sys.executable, "-c", "import portero; print(portero)"], cwd="/", text=True
    )
    assert str(tmp_path) in where
    portero("simulate", ROOT / "examples/scripts/get-in.yaml", "--audio", cwd="/")
