"""The loop that runs a plan's stages. It owns progress, validation, checkpoints and resuming."""

import contextlib
import copy
import math
import time
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch

from drive_imitate.data.trajectory import how_they_went
from drive_imitate.models.learner import DivergedError
from drive_imitate.rollouts.driver import on_one_core
from drive_imitate.runs.writer import RunWriter
from drive_imitate.training.stages import STAGES, Stage
from drive_imitate.training.world import Training, Validation
from recorder.console import say
from torcs_sim.errors import DriveError

QUIET_S = 10  # between lines of progress, but for validations
PHRASES = {
    "distance_m": "{:.0f} m an episode",
    "return": "a return of {:.0f}",
    "finished": "{:.0%} finished",
    "video_mps": "the video read as {:.0f} m/s",
}


class Watcher(Protocol):
    """Nothing flows from it back into training."""

    def show(self, iteration: int, validation: Validation | None) -> None: ...


@dataclass
class Progress:
    """All that a checkpoint holds."""

    outcomes: list[Any] = field(default_factory=list)  # of the stages that have ended
    iteration: int = 0
    kept_iteration: int = 0
    earlier_steps: int = 0
    # Of the stage that is under way:
    steps: int = 0
    state: Any = None
    best: Any = None
    best_score: float = -math.inf
    stale_validations: int = 0


def run_stages(training: Training, writer: RunWriter, watcher: Watcher) -> None:
    """Each stage ends with its last outcome that validated about as well as the best, so none can make things worse."""
    loop = _Loop(training, writer, watcher)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(training.plan.hyper.seed)
        try:
            for number, name in enumerate(training.plan.hyper.stages):
                loop.run(number, name, STAGES[name](training))
        except DivergedError as error:
            kept = f"{writer.folder} holds the last good policy; for a better one, " if writer.run else ""
            raise DriveError(
                f"{error} in iteration {loop.progress.iteration}: {kept}train again with smaller weights, "
                "or check the demonstrations with `drive-imitate inspect`"
            ) from None
    loop.keep()


class _Loop:
    def __init__(self, training: Training, writer: RunWriter, watcher: Watcher) -> None:
        self._training, self._writer, self._watcher, self._hyper = training, writer, watcher, training.plan.hyper
        self.progress, self._said_s = Progress(**writer.load_checkpoint() or {}), -math.inf

    def run(self, number: int, name: str, stage: Stage) -> None:
        stage.begin()
        if number == len(self.progress.outcomes):
            if stage.steps:
                with contextlib.nullcontext() if self._training.policy.sees else on_one_core():
                    self._drive(name, stage)
            ended = self.progress
            earlier_steps = ended.earlier_steps + ended.steps
            self.progress = Progress(
                [*ended.outcomes, ended.best], ended.iteration, ended.kept_iteration, earlier_steps
            )
            self._writer.save_checkpoint(vars(self.progress))
        if stage.steps:
            stage.adopt(self.progress.outcomes[number])
            self._reseed(0, number)

    def keep(self) -> None:
        world = self._training.world
        if policy := world.storable(self._training.policy):
            self._writer.keep(policy, world.labeller, world.styles, world.episode_codes(), self.progress.kept_iteration)

    def _drive(self, name: str, stage: Stage) -> None:
        progress = self.progress
        if progress.state is not None:
            self._resume(stage)
        elif stage.validates_first:
            self._report(name, stage, {}, self._validate(stage))
        while progress.steps < stage.steps:
            if self._hyper.early_stopping and progress.stale_validations >= self._hyper.patience:
                say(f"Stopping, since {progress.stale_validations} validations in a row brought no improvement")
                break
            progress.iteration, before = progress.iteration + 1, progress.steps
            self._reseed(progress.iteration)
            rollouts, values = stage.step(progress.iteration, 1 - progress.steps / stage.steps)
            progress.steps += sum(map(len, rollouts))
            is_due = progress.steps >= min(stage.steps, (before // stage.validate_every + 1) * stage.validate_every)
            self._report(name, stage, how_they_went(rollouts) | values, self._validate(stage) if is_due else None)
            if (state := stage.state()) is not None:
                self._writer.save_checkpoint(vars(progress) | {"state": state})

    def _resume(self, stage: Stage) -> None:
        if self.progress.best is not None:
            stage.adopt(self.progress.best)
            self.keep()
        stage.restore(self.progress.state)

    def _validate(self, stage: Stage) -> Validation:
        progress, validation = self.progress, self._training.world.validate(self._training.policy)
        progress.stale_validations = 0 if validation.score > progress.best_score else progress.stale_validations + 1
        if progress.best is None or validation.score > progress.best_score - stage.tolerance:
            progress.best = copy.deepcopy(stage.outcome())
            if progress.steps:  # or it is the policy that an earlier stage left
                progress.kept_iteration = progress.iteration
            self.keep()
        progress.best_score = max(progress.best_score, validation.score)
        return validation

    def _report(self, name: str, stage: Stage, values: dict[str, float], validation: Validation | None) -> None:
        progress = self.progress
        if "return" in values and self._training.plan.spec.has_paths:  # where the reward is the metres gained
            values = {"distance_m": values.pop("return"), **values}
        if values or not progress.iteration:
            score = {"validation_score": validation.score} if validation else {}
            self._writer.record(
                {"iteration": progress.iteration, "env_steps": progress.earlier_steps + progress.steps} | values | score
            )
        if validation or time.monotonic() > self._said_s + QUIET_S:
            phrases = [phrase.format(values[key]) for key, phrase in PHRASES.items() if key in values]
            words = "; ".join(filter(None, [", ".join(phrases), validation and validation.words]))
            say(f"{name}, {progress.steps:,} of {stage.steps:,} steps: {words}")
            self._said_s = time.monotonic()
        self._watcher.show(progress.iteration, validation)

    def _reseed(self, *keys: int) -> None:
        """With all randomness drawn afresh, a checkpoint need hold none of it."""
        torch.manual_seed(np.random.default_rng([self._hyper.seed, *keys]).integers(2**63))
