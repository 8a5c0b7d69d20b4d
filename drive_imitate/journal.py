"""All that training writes into a run's folder."""

import fcntl
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np

from drive_imitate.checkpoint import CHECKPOINT
from drive_imitate.config import TrainConfig
from drive_imitate.demonstrations import Demonstrations, sha256_of
from drive_imitate.driving.styles import LapStyles
from drive_imitate.learning.labeller import Labeller
from drive_imitate.models.learner import DivergedError
from drive_imitate.models.policy import Policy
from drive_imitate.report import Report
from drive_imitate.run import CONFIG, POLICY, UNFINISHED, Run, Sources, new_run_folder
from feature_cache.recipe import Recipe
from recorder.files import write_whole
from torcs_sim.errors import DriveError
from torcs_sim.track import Track

LIBRARIES = ("drive-imitate", "torch", "torchvision", "onnxruntime", "numpy", "scikit-learn", "gymnasium")


class Journal:
    """Makes the folder, and saves the clone in it, unless it is resuming.

    `label` gives each demonstration's code as things stand, or None if it is left out.
    """

    def __init__(
        self,
        config: TrainConfig,
        demonstrations: Demonstrations,
        policy: Policy,
        label: Callable[[], Sequence[np.ndarray | None]],
        recipe: Recipe | None,
        road: Track | None,
        labeller: Labeller | None = None,
        styles: LapStyles | None = None,
    ) -> None:
        paths, telemetry = demonstrations.paths, demonstrations.telemetry()
        self.folder = (
            config.out if config.resume and config.out else new_run_folder(config.out, demonstrations.scenario.mode)
        )
        self._marker = (self.folder / UNFINISHED).open("a")
        try:
            fcntl.flock(self._marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise DriveError(f"{self.folder} is still training: wait for that, or stop it first") from None
        self.run = Run(
            self.folder,
            policy,
            demonstrations.scenario,
            recipe.describe() if recipe else None,
            demonstrations.median_distance_m(telemetry),
            {
                "libraries": {name: version(name) for name in LIBRARIES},
                "demonstrations": {"episodes": len(paths), "sha256": sha256_of(paths)},
            },
            labeller,
            Sources.of(paths, config.cache) if labeller else Sources(paths, (), config.cache),
            styles,
        )
        self._label = label
        self.report = Report(paths, telemetry, road, recipe, config, demonstrations.scenario.is_exclusive)
        if config.resume and (self.folder / CHECKPOINT).exists():
            self.run = replace(self.run, provenance=(kept := Run.open(self.folder)).provenance)
            self.report.keep(kept, label())
        else:
            write_whole(self.folder / CONFIG, json.dumps(asdict(config), indent=2, default=str).encode())
            self.keep(0)

    def keep(self, iteration: int, policy: Policy | None = None) -> None:
        """Save the policy, or another in its place, and the posterior as they are now."""
        codes, styles = self._label(), self.run.policy.codes.discrete
        code_episodes = np.sum([code[:styles] for code in codes if code is not None], 0).astype(int).tolist()
        provenance = {**self.run.provenance, "kept_iteration": iteration, "code_episodes": code_episodes}
        self.run = replace(self.run, policy=policy or self.run.policy, provenance=provenance)
        self.run.save()
        self.report.keep(replace(self.run, policy=self.kept_policy()), codes)

    def finish(self) -> Run:
        self.report.finish()
        run = Run.open(self.folder)
        (self.folder / UNFINISHED).unlink()
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return run

    def diverged(self, error: DivergedError, iteration: int) -> DriveError:
        """Finish the report, and return what to raise."""
        self.report.finish()
        return DriveError(
            f"{error.args[0]} in iteration {iteration}: "
            f"{self.folder} holds the last good policy; for a better one, train again with smaller weights"
        )

    def close(self) -> None:
        self._marker.close()

    def kept_policy(self) -> Policy:
        return Policy.from_bytes((self.folder / POLICY).read_bytes())
