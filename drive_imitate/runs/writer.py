"""All that training writes into a run's folder."""

import contextlib
import fcntl
import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from tensorboard.summary import Writer

from drive_imitate.driving.profiles import LapStyles
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.policy import Policy
from drive_imitate.runs.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from drive_imitate.runs.description import DESCRIPTION, Description, read_description
from drive_imitate.runs.folders import UNFINISHED
from drive_imitate.runs.metrics import METRICS
from drive_imitate.runs.run import Run
from drive_imitate.tables import to_csv
from recorder.files import write_whole
from torcs_sim.errors import DriveError

CONFIG = "config.json"


class RunWriter(contextlib.ExitStack):
    """A folder's only writer, until it is closed. The folder is empty, unless the run `is_resumed`."""

    def __init__(self, description: Description, is_resumed: bool) -> None:
        super().__init__()
        self.folder, self._is_new = description.folder, not is_resumed
        self.run: Run | None = None  # as it was last kept
        self.history: list[dict[str, float]] = []
        self._lock(is_resumed)
        stamp: dict[str, Any] = {"name": self.folder.resolve().name, "begun_s": time.time()}
        if is_resumed and (self.folder / DESCRIPTION).exists():  # it is the same run, though its inputs may have moved
            begun, moved = read_description(self.folder), description.settings.keys() & {"weights"}
            settings = begun.settings | {name: description.settings[name] for name in moved}
            description, stamp = replace(description, settings=settings), begun.provenance
        self.description = replace(description, provenance=description.provenance | stamp)
        self._write_config(description.settings)
        self.description.write()

    def keep(
        self, policy: Policy, labeller: Labeller | None, styles: LapStyles | None, codes: Sequence[Any], iteration: int
    ) -> None:
        """Make these the run's. `codes` has each demonstration's, or None if it is left out."""
        discrete, about = policy.codes.discrete, self.description
        episodes = np.sum([code[:discrete] for code in codes if code is not None], 0).astype(int).tolist()
        about = replace(about, provenance=about.provenance | {"kept_iteration": iteration, "code_episodes": episodes})
        Run(**vars(about), policy=policy, labeller=labeller, styles=styles).save()
        self._write_config(about.settings | {"latent": discrete})  # which may have been auto
        self.description, self.run, self._is_new = about, Run.open(self.folder), False

    def record(self, row: dict[str, float]) -> None:
        for name in row.keys() - {"iteration"}:
            self._tensorboard.add_scalar(name, row[name], row["iteration"])
        self._tensorboard.flush()
        self.history.append(row)
        write_whole(self.folder / METRICS, to_csv(self.history).encode())
        self._is_new = False

    def save_checkpoint(self, state: Any) -> None:
        save_checkpoint(self.folder, {"state": state, "history": json.dumps(self.history)})

    def load_checkpoint(self) -> Any:
        """None, if there is none. Whatever was recorded after it is forgotten."""
        if saved := load_checkpoint(self.folder):
            self.history = json.loads(saved["history"])
        return saved and saved["state"]

    def finish(self) -> Run:
        ending: dict[str, Any] = {"finished_s": time.time()}
        if self.history:
            write_whole(self.folder / METRICS, content := to_csv(self.history).encode())
            ending["metrics_sha256"] = hashlib.sha256(content).hexdigest()
        replace(self.description, provenance=self.description.provenance | ending).write()
        (self.folder / UNFINISHED).unlink()
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return Run.open(self.folder)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool | None:
        if isinstance(error, DriveError) and self._is_new:  # it was refused, so there is nothing to resume
            for name in CONFIG, DESCRIPTION, CHECKPOINT, UNFINISHED:
                (self.folder / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()
        return super().__exit__(kind, error, traceback)

    def _lock(self, is_resumed: bool) -> None:
        marker = self.folder / UNFINISHED
        try:
            fcntl.flock(self.enter_context(marker.open("r" if is_resumed else "x")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            marker.stat()  # its last holder may have finished meanwhile
        except BlockingIOError, FileExistsError, FileNotFoundError:
            self.close()
            raise DriveError(
                f"another command is training {self.folder}, or has just finished it: leave it to that"
            ) from None

    def _write_config(self, settings: dict[str, Any]) -> None:
        write_whole(self.folder / CONFIG, json.dumps(settings, indent=2, default=str).encode())

    @cached_property
    def _tensorboard(self) -> Writer:
        return self.enter_context(contextlib.closing(Writer(str(self.folder / "tensorboard"))))
