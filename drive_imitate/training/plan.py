"""Every setting of a run, resolved."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drive_imitate.data.demonstrations import EpisodeSet, sha256_of
from drive_imitate.driving.laps import DemonstratedLap
from drive_imitate.env_spec import EnvSpec
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.rollouts.collector import Collector
from drive_imitate.runs.description import VERSION, Description, Sources
from feature_cache.recipe import Recipe

LIBRARIES = ("drive-imitate", "torch", "torchvision", "onnxruntime", "numpy", "scikit-learn", "gymnasium")


@dataclass(frozen=True)
class Plan:
    hyper: Hyperparameters
    options: dict[str, Any]  # the rest of those that bear on the result
    chosen: dict[str, Any]  # those of both that are not the recipe's
    episodes: EpisodeSet
    laps: Sequence[DemonstratedLap]  # the episodes as states, if it learns on those
    encoder: Recipe | None
    sources: Sources
    device: str
    workers: int | None
    ray: str | None

    @property
    def spec(self) -> EnvSpec:
        return self.episodes.spec

    @property
    def settings(self) -> dict[str, Any]:
        """As --config takes them."""
        return self.options | asdict(self.hyper)

    @property
    def lookahead_steps(self) -> int:
        return max(1, int(self.hyper.lookahead_s / self.spec.dt_s + 0.01))

    def collector(self, spec: EnvSpec, observe: str | None = None) -> Collector:
        return Collector(spec, self.encoder if spec.observe == "camera" else None, self.workers, self.ray, observe)

    def describe(self, folder: Path) -> Description:
        provenance = {
            "libraries": {name: version(name) for name in LIBRARIES},
            "demonstrations": {"episodes": len(self.episodes.paths), "sha256": sha256_of(self.episodes.paths)},
            "chosen": self.chosen,
            "kept_iteration": 0,
        }
        encoder, distance_m = self.encoder.describe() if self.encoder else None, self.episodes.median_distance_m()
        return Description(folder, self.spec, encoder, distance_m, self.settings, provenance, self.sources, VERSION)

    def __str__(self) -> str:
        hyper, changes = self.hyper, ", ".join(f"{name} {value}" for name, value in self.chosen.items())
        return f"{hyper.algo} on the {hyper.learn_on}: {', '.join(hyper.stages)}" + f"; with {changes}" * bool(changes)
