import csv
import shutil

import numpy as np
import soundfile

from portero.codecs import files
from portero.codecs.audio import RATE
from portero.languages.language import SHIPPED
from tests.support import json_lines, portero


def test_every_format_gives_the_digits_in_its_manifest(corpus):
    with (corpus / "formats/manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    done = portero(
        "recognize",
        "--json",
        "--side",
        "right",
        *(row["path"] for row in rows),
        cwd=corpus / "formats",
    )
    assert {each["file"]: each["digits"] for each in json_lines(done.stdout)} == {
        row["path"]: row["digits"] or None for row in rows
    }


def test_a_bad_file_gets_one_line_and_the_others_are_still_done(corpus, tmp_path):
    for name in ("alaw.wav", "mpeg.mp3", "opus.ogg", "aac.m4a", "nist.sph"):
        whole = (corpus / "formats/an4" / name).read_bytes()
        (tmp_path / f"cut-{name}").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.wav").touch()
    (tmp_path / "folder.wav").mkdir()
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "text.pcap").write_text("not a capture, and long enough for a header")
    (tmp_path / "playlist.wav").write_text(
        f"ffconcat version 1.0\nfile '{corpus}/formats/an4/alaw.wav'"
    )
    soundfile.write(tmp_path / "nan.wav", np.full(RATE, np.nan), RATE, "FLOAT")
    files.write(tmp_path / "long.flac", [files.read(corpus / "formats/an4/alaw.wav")] * 20)
    bad = [*sorted(path.name for path in tmp_path.glob("*.*")), "absent.wav"]
    shutil.copy(corpus / "formats/an4/alaw.wav", tmp_path / "good.wav")
    done = portero("recognize", "--json", *bad, "good.wav", status=2, cwd=tmp_path)
    *failures, good = json_lines(done.stdout)
    assert [each["error"].split(":")[0] for each in failures] == bad
    assert len(done.stderr.splitlines()) == len(bad)
    assert good["digits"] == "6615064"


def test_the_callers_side_is_found_by_the_prompts_on_the_other_or_asked_for(corpus, tmp_path):
    assert (
        "--side"
        in portero("recognize", corpus / "formats/an4/stereo-caller-right.wav", status=2).stderr
    )
    caller = files.read(corpus / "formats/an4/alaw.wav")
    prompt = np.resize(files.read(SHIPPED / "fr/prompts/ask_pin.opus"), len(caller))
    for name, sides in {
        "left": [caller, prompt],
        "right": [prompt, caller],
        "same": [caller, caller],
        "mute": [0 * caller, caller],
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", np.transpose(sides), RATE)
    assert portero("recognize", *tmp_path.glob("*.wav")).stdout.count("\t6615064\t") == 4
