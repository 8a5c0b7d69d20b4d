"""A run: a learned policy, and all that driving it again needs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from drive_imitate.config import DriveConfig
from drive_imitate.data.demonstrations import EpisodeSet
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.driving.profiles import LapStyles
from drive_imitate.env_spec import PLACE, EnvSpec
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.loading import load_policy
from drive_imitate.models.policy import Policy
from drive_imitate.runs.description import Description, read_description, reading
from drive_imitate.runs.folders import is_finished, newest_run
from drive_imitate.runs.sealing import read_tensors, write_tensors
from feature_cache.cache import FeatureCache
from feature_cache.config import MachineConfig
from feature_cache.recipe import Recipe, make_recipe
from recorder.console import say
from torcs_sim import any_env
from torcs_sim.env import MAX_STEPS
from torcs_sim.errors import DriveError

POLICY, POSTERIOR, STYLES = "policy.safetensors", "posterior.safetensors", "styles.safetensors"
WHOLE_LAPS = "For whole laps, train on demonstrations from `record-demos --mode lap`"


@dataclass(frozen=True)
class Run(Description):
    policy: Policy
    labeller: Labeller | None = None
    styles: LapStyles | None = None  # in the posterior's place, on laps

    def save(self) -> None:
        if self.labeller:
            write_tensors(self.folder / POSTERIOR, self.labeller.state_dict())
        if self.styles:
            write_tensors(
                self.folder / STYLES, {name: torch.tensor(each) for name, each in asdict(self.styles).items()}
            )
        write_tensors(self.folder / POLICY, self.policy.state_dict())
        self.write()

    @classmethod
    def open(cls, folder: Path | None) -> Run:
        """The run in `folder`, or the newest finished one in runs/."""
        folder = folder or newest_run()
        about, labeller, styles = read_description(folder), None, None
        if not (is_finished(folder) or (folder / POLICY).exists()):
            raise DriveError(f"{folder} has no policy yet: let it train, or go on with it by train-driver --resume")

        def tensors(name: str) -> dict[str, torch.Tensor]:
            return read_tensors(folder / name, needs_seal=about.version > 1)[0]

        with reading(folder / POLICY):
            policy, spec = load_policy(_finite(tensors(POLICY))), about.spec
            fits = len(spec.columns) == len(policy.vector_mean) and set(spec.columns) <= set(spec.table_columns)
            if not fits or policy.sees != bool(about.encoder):
                raise ValueError("it does not fit the run's observation")
        if (folder / POSTERIOR).exists():
            with reading(folder / POSTERIOR):
                labeller = Labeller.from_state(_finite(tensors(POSTERIOR)), policy)
        if (folder / STYLES).exists():
            with reading(folder / STYLES):
                styles = LapStyles(**{name: each.numpy() for name, each in tensors(STYLES).items()})
                if len(styles.profiles) != max(1, policy.codes.discrete):
                    raise ValueError("they are not the policy's")
        return cls(**vars(about), policy=policy, labeller=labeller, styles=styles)

    @property
    def codes(self) -> np.ndarray:
        """Each style, and both ends of each continuous number; or, for a policy without any, the empty code."""
        return self.policy.codes.examples()

    @property
    def unused_codes(self) -> list[int]:
        """Those to which no demonstration belongs."""
        episodes = self.provenance.get("code_episodes", self.policy.prior.tolist())
        return [code for code, number in enumerate(episodes) if not number]

    def say_unused_codes(self) -> None:
        for code in self.unused_codes:
            say(f"Code {code} is unused: the posterior gives it none of the demonstrations")

    def spec_for(self, config: DriveConfig) -> EnvSpec:
        if not self.encoder and (config.weights or config.precision != "auto"):
            say(f"Ignoring --weights and --precision: {self.folder} does not use the camera")
        own = self.spec
        wanted = {name: getattr(config, name) for name in ("track", "traffic", "opponents", "laps", "start")}
        changes: dict[str, Any] = {name: value for name, value in wanted.items() if value is not None}
        if changes and own.observe == "state":
            raise DriveError(f"{own.mode} has no track or traffic: leave --{next(iter(changes))} out")
        if (config.laps or config.start) and own.mode != "lap":
            raise DriveError(f"a {own.mode} run knows only its own stretch. {WHOLE_LAPS}")
        if (config.laps or config.start or config.opponents) and own.simulator != "torcs":
            raise DriveError(f"{own.simulator} has its own laps and cars: leave --laps, --start and --opponents out")
        if config.env:
            if own.has_paths:
                raise DriveError(f"the run learnt {own.kind}: leave --env out")
            changes["mode"] = any_env.register(config.env)
        if config.track and config.track != own.track and PLACE in own.columns:
            say(f"It drives by its place on {own.track}, and knows no other track: for those, train on several")
        if config.traffic and own.observe == "sensors" and "opponents0" not in own.columns:
            say("It reads no opponent sensors, so it cannot see traffic: for that, train on laps among other cars")
        if config.steps and not config.laps:
            changes["laps"] = None
        steps = MAX_STEPS if config.laps else own.steps
        return replace(own.on_track(config.track), steps=steps if config.steps is None else config.steps, **changes)

    def switch_steps_for(self, config: DriveConfig) -> int:
        if config.switch_s and len(self.codes) < 2:
            raise DriveError(f"{self.folder} has no second code to switch to: leave --switch-s out")
        return max(1, round(config.switch_s / self.spec.dt_s)) if config.switch_s else 0

    def recipe_on(self, machine: MachineConfig) -> Recipe | None:
        """The run's encoder at the precision that suits this machine. Only the ResNet's weights must be the same."""
        if self.encoder is None:
            return None
        if not machine.weights and Path(own := self.settings.get("weights") or "").is_file():
            machine = replace(machine, weights=Path(own))
        recipe = make_recipe(self.encoder["backbone"], self.encoder["resolution"], machine)
        if recipe.weights_sha256 != (wanted := self.encoder["weights_sha256"]):
            raise DriveError(
                f"{self.folder} was trained on other ResNet weights than {recipe.weights}: "
                f"pass --weights the file whose SHA-256 begins {wanted[:12]}"
            )
        return recipe

    def read(self, paths: Sequence[Path], machine: MachineConfig, cache: Path | None) -> Iterator[Trajectory]:
        """Demonstrations of this run's task, as its posterior sees them."""
        assert self.labeller
        view, recipe = self.labeller.view, self.recipe_on(machine)
        episodes = EpisodeSet.for_run(paths, self.spec, view.with_vector, self.labeller.change_gain is None)
        features = FeatureCache(recipe, cache or self.sources.cache, machine.workers) if recipe else None
        return episodes.trajectories(features, view.extras)


def _finite(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """An action's bounds may be infinite."""
    if any(each.isnan().any() or (each.isinf().any() and name != "action_bounds") for name, each in weights.items()):
        raise ValueError("it holds weights that are not finite")
    return weights
