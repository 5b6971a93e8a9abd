"""Pretrained models: from the folder PORTERO_MODELS, or fetched once from the hub and checked."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from portero.engines import cores
from portero.engines.spectra import Floats
from portero.errors import PorteroError
from portero.private_files import new_file, remove_abandoned

# Both libraries read these as they are imported, and Portero imports them only from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

WEIGHTS = Path(__file__).parent / "weights"
"""What the project trained itself."""


@dataclass(frozen=True)
class Model:
    title: str
    repository: str
    revision: str
    file: str
    sha256: str

    def find(self) -> Path | None:
        """The file, if it is on this machine already."""
        places = [cache() / self.sha256 / self.file]
        if folder := os.environ.get("PORTERO_MODELS"):
            named = Path(folder).expanduser()
            if not named.is_dir():
                raise PorteroError(f"PORTERO_MODELS: {named} is not a folder")
            places[:0] = [named / self.repository.split("/")[1] / self.file, named / self.file]
        return next((place for place in places if place.is_file()), None)

    def fetch(self) -> Path:
        return self.find() or self._download()

    def _download(self) -> Path:
        import huggingface_hub.constants  # slow to import, and needed once

        huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # if a program imported it first
        print(f"Fetching {self.title} from {self.repository}, once.", file=sys.stderr)
        try:
            fetched = Path(
                huggingface_hub.hf_hub_download(self.repository, self.file, revision=self.revision)
            ).resolve()
        except Exception as error:  # the hub's client passes on those of its HTTP library too
            raise PorteroError(
                f"{self.title} could not be fetched ({type(error).__name__}); try again, or put"
                f" {self.file} from huggingface.co/{self.repository} in the folder PORTERO_MODELS"
            ) from error
        with fetched.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                fetched.unlink()
                raise PorteroError(f"{self.title} arrived damaged and was thrown away; try again")
        checked = cache() / self.sha256 / self.file
        checked.parent.mkdir(parents=True, exist_ok=True)
        link = checked.with_suffix(f".{os.getpid()}")
        link.symlink_to(fetched)
        return link.replace(checked)


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "portero"


def built(name: str, build: Callable[[], bytes]) -> Path:
    """A graph that is made from a model on first use, and kept."""
    path = cache() / name
    remove_abandoned(path.parent)
    if not path.exists():
        graph = build()
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), new_file(path) as file:  # another process may be first
            os.fchmod(file.fileno(), 0o644)  # it is no secret, and another user may run it
            file.write(graph)
    return path


class Session:
    """A model, which runs on the thread that calls it. So it can be used after a fork."""

    def __init__(self, model: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        options.enable_cpu_mem_arena = False  # and each model would keep the most it ever needed
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise PorteroError(
                f"{model}: not a whole ONNX model; delete it and try again"
            ) from error

    def __call__(self, **inputs: object) -> Floats:
        """The output for a batch of one."""
        with cores.turn:
            [[output]] = self._session.run(None, inputs)
        return np.asarray(output)
