"""The loop that runs stages one after another. It owns progress, validation, checkpoints and resuming."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from drive_imitate.checkpoint import load_checkpoint, save_checkpoint
from drive_imitate.config import LearningConfig
from drive_imitate.journal import Journal
from drive_imitate.metrics import Metrics
from drive_imitate.models.learner import DivergedError
from drive_imitate.models.policy import Policy
from drive_imitate.training.validation import PATIENCE, TOLERANCE, Validation
from recorder.console import say


class Stage(Protocol):
    name: str
    policy: Policy
    steps: int
    driven_steps: int

    def step(self, iteration: int) -> dict[str, float]:
        """Drive, learn, and return what is worth recording."""

    def state(self) -> Any:
        """What `restore` needs to go on from here; or None, if it would rather begin again."""

    def restore(self, state: Any) -> None: ...


class Part(NamedTuple):
    """A stage, and how it is judged. It ends with the last weights that validated about as well as the best."""

    stage: Stage
    validate: Callable[[Policy], Validation]
    validations: int  # spread evenly over its steps
    keep: Callable[[int], None] | None = None  # stores its policy as the run's
    validates_first: bool = False


@dataclass
class _Progress:
    iteration: int = 0
    earlier_steps: int = 0  # of the stages before this one
    best_score: float = -math.inf
    stale_validations: int = 0


def run_stages(parts: Iterable[Part], config: LearningConfig, journal: Journal) -> None:
    checkpoint, progress = load_checkpoint(journal.folder), _Progress()
    with contextlib.closing(Metrics(journal.folder, checkpoint["metrics"] if checkpoint else 0)) as metrics:
        for part in parts:
            saved = checkpoint if checkpoint and checkpoint["stage"] == part.stage.name else None
            try:
                progress = _StageRun(part, config, journal, metrics, progress, saved).run()
            except DivergedError as error:
                raise journal.diverged(error, len(metrics)) from None


class _StageRun:
    def __init__(
        self, part: Part, config: LearningConfig, journal: Journal, metrics: Metrics, before: _Progress, saved: Any
    ) -> None:
        self._part, self._stage, self._config, self._journal, self._metrics = part, part.stage, config, journal, metrics
        self._progress = _Progress(before.iteration, before.earlier_steps)
        self._best = self._weights()
        if saved:
            self._stage.restore(saved["state"])
            self._progress, self._best = _Progress(**saved["progress"]), saved["best"]
        elif part.validates_first:
            self._validate({})

    def run(self) -> _Progress:
        stage, progress = self._stage, self._progress
        while stage.driven_steps < stage.steps:
            if self._config.early_stopping and progress.stale_validations >= PATIENCE:
                say(f"Stopping, since {PATIENCE} validations in a row brought no improvement")
                break
            progress.iteration += 1
            due = self._validations_due()
            # With all randomness drawn afresh, a checkpoint need hold none of it.
            torch.manual_seed(np.random.default_rng([self._config.seed, progress.iteration]).integers(2**63))
            values = stage.step(progress.iteration)
            values = {"distance_m": values.pop("return"), **values}
            if self._validations_due() > due:
                self._validate(values)
            else:
                self._record(values)
        stage.policy.load_state_dict(self._best)
        progress.earlier_steps += stage.driven_steps
        return progress

    def _validations_due(self) -> int:
        return self._part.validations * self._stage.driven_steps // self._stage.steps

    def _validate(self, values: dict[str, float]) -> None:
        stage, progress, journal = self._stage, self._progress, self._journal
        validation = self._part.validate(stage.policy)
        progress.stale_validations = 0 if validation.score > progress.best_score else progress.stale_validations + 1
        progress.best_score = max(progress.best_score, validation.score)
        if validation.score > progress.best_score - TOLERANCE:
            self._best = self._weights()
            if self._part.keep:
                self._part.keep(progress.iteration)
        self._record({**values, "validation_score": validation.score})
        say(f"{stage.name.title()}, {stage.driven_steps:,} of {stage.steps:,} steps: {validation.words}")
        journal.report.add_stage(progress.iteration, validation.paths)
        if (state := stage.state()) is not None:
            place = {"stage": stage.name, "progress": asdict(progress), "metrics": len(self._metrics)}
            save_checkpoint(journal.folder, {**place, "state": state, "best": self._best})
        journal.report.refresh()

    def _record(self, values: dict[str, float]) -> None:
        steps = self._progress.earlier_steps + self._stage.driven_steps
        self._metrics.add(self._progress.iteration, {"env_steps": steps, **values})

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: each.clone() for name, each in self._stage.policy.state_dict().items()}
