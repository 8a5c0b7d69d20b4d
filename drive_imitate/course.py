"""The course of a run: driving, updating, validating, keeping the best policy, and knowing when to stop."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from drive_imitate.checkpoint import load_checkpoint, save_checkpoint
from drive_imitate.config import LearningConfig
from drive_imitate.data.trajectory import Rollout
from drive_imitate.driving.rewards import Caution
from drive_imitate.journal import Journal
from drive_imitate.learning.bco import Bco
from drive_imitate.learning.coaching import LESSONS, Lessons
from drive_imitate.learning.infogail import InfoGail
from drive_imitate.learning.selection import Judge, pace_gap
from drive_imitate.learning.start import Start
from drive_imitate.learning.tuning import Tuning
from drive_imitate.learning.video_bco import VideoBco
from drive_imitate.metrics import Metrics
from drive_imitate.models.learner import DivergedError
from drive_imitate.models.policy import Interface, Policy
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.task_settings import WARY, batch_steps_for, coach_steps_for, env_steps_for
from drive_imitate.training.validation import PATIENCE
from recorder.console import say
from recorder.seeds import Purpose
from torcs_sim.errors import DriveError

VALIDATE_EVERY = 5  # iterations, at the least
VALIDATION_SHARE = 1 / 3  # of the steps driven, at the most
MIN_BATCH_EPISODES, MAX_TOPPED_UP_EPISODES = 2, 10
PHRASES = {
    "distance_m": "{:.0f} m",
    "return": "a return of {:.0f}",
    "finished": "{:.0%} finished",
    "video_mps": "the video read as {:.0f} m/s",
    "validation_score": "validation score {:.2f}",
}

Trainer = Bco | InfoGail | Lessons


@dataclass
class Progress:
    episodes: int  # to drive in the next batch
    iteration: int = 0
    batches: int = 0  # each has starts of its own
    driven_steps: int = 0
    best_score: float = -math.inf  # before its pace counts, since the video's is read anew in each round
    best_mps: float = 0.0
    stale_validations: int = 0
    video_mps: float = 0.0  # the pace of demonstrations that show no speed


class Course:
    """The journal always holds the policy that has validated best, so no run ends worse than its clone."""

    def __init__(self, start: Start, config: LearningConfig, tuning: Tuning, fleet: Fleet, journal: Journal) -> None:
        self._checkpoint = load_checkpoint(journal.folder)
        if self._checkpoint and not self._checkpoint.get("coached"):  # as no run of 0.3.0 was
            config = replace(config, coach_steps=0)
        if self._checkpoint and self._checkpoint.get("coached") and not coach_steps_for(journal.run.scenario, config):
            raise DriveError(
                f"{journal.folder} was stopped while a coach raced, which a teacher now does: train a new run"
            )
        self._start, self._policy, self._config = start, start.policy, config
        self._tuning, self._fleet, self._journal = tuning, fleet, journal
        self._metrics = Metrics(journal.folder, self._checkpoint["metrics"] if self._checkpoint else 0)
        self._scenario = journal.run.scenario
        steps, self._env_steps = self._scenario.steps, env_steps_for(self._scenario, config)
        self._coach_steps = coach_steps_for(self._scenario, config)
        # A wary policy would lose to a hastier clone, were their risks not counted.
        caution = Caution(risk_m=WARY.tuning.caution.risk_m if self._coach_steps else None)
        can_race = self._scenario.mode != "circles"
        self._judge = Judge(start, config, steps, self._scenario.ends_at_goal, can_race, caution)
        self._batch_steps = min(batch_steps_for(self._scenario, config), self._env_steps)
        self._planned_episodes = max(MIN_BATCH_EPISODES, round(self._batch_steps / steps))
        used = self._policy.codes.evenly
        affordable = int(VALIDATION_SHARE / 2 * self._env_steps / steps)
        validated = max(1, used.discrete, min(affordable, tuning.validation_episodes))
        self._validation_codes = used.draw(validated, np.random.default_rng(0))
        self._validate_every = max(VALIDATE_EVERY, round(validated * steps / VALIDATION_SHARE / self._batch_steps))
        self._progress, self._kept_targets = Progress(episodes=self._planned_episodes), list(start.targets)

    def run(self, interface: Interface) -> None:
        """Improve the clone by driving. Without actions, BCO must first make one."""
        if not self._checkpoint:
            self._begin(interface)
        if self._coach_steps:
            self._coach(interface)
        elif self._config.algo != "bco":
            steps = max(1, self._env_steps - self._progress.driven_steps)
            self._refine(InfoGail(self._start, self._config, self._tuning, steps), self._validate_every)

    def close(self) -> None:
        self._metrics.close()

    def _begin(self, interface: Interface) -> None:
        if self._config.reads_actions:
            self._record({"validation_score": self._validate()})
            self._journal.report.refresh()
        else:
            self._clone_from_observation(interface)

    def _clone_from_observation(self, interface: Interface) -> None:
        start, steps = self._start, self._env_steps if self._config.algo == "bco" else self._env_steps // 2
        kind = Bco if start.summary.with_vector else VideoBco
        self._follow(kind(start, self._config, interface, steps), validate_every=2)
        self._policy.load_state_dict(self._journal.kept_policy().state_dict())
        start.targets[:], self._progress.stale_validations = self._kept_targets, 0

    def _coach(self, interface: Interface) -> None:
        lessons = Lessons(self._policy, self._config, self._env_steps, self._scenario.steps)
        say("A coach now practises a wary pace, which suits tracks that it has not seen, on the road's outline")
        coach = lessons.hire(self._drive, interface, WARY, self._coach_steps)
        self._planned_episodes = max(self._planned_episodes, self._batch_steps // self._scenario.brief.steps)
        self._refine(coach, validate_every=None)
        say("The coach now teaches the policy")
        self._follow(lessons, validate_every=LESSONS)
        if not self._journal.run.provenance["kept_iteration"]:
            say("The lessons did not improve on the clone, so that is kept: more --env-steps may help")

    def _refine(self, trainer: InfoGail, validate_every: int | None) -> None:
        if self._checkpoint:
            trainer.restore(self._checkpoint["trainer"])
            self._progress = Progress(**self._checkpoint["progress"])
        self._follow(trainer, validate_every, resumable=trainer)

    def _follow(self, trainer: Trainer, validate_every: int | None, resumable: InfoGail | None = None) -> None:
        """Until the trainer has driven its steps, or has stopped improving. Unless it is `resumable`, a stopped
        one begins again, since its state is all that it has driven."""
        progress = self._progress
        first = 0 if resumable else progress.iteration
        while trainer.driven_steps < trainer.env_steps and not self._has_stalled():
            progress.iteration += 1
            values = self._iterate(trainer)
            progress.video_mps = values.get("video_mps", progress.video_mps)
            is_last = trainer.driven_steps >= trainer.env_steps
            if validate_every and (is_last or (progress.iteration - first) % validate_every == 0):
                values["validation_score"] = self._validate()
            self._record(values)
            if resumable:
                state = {"trainer": resumable.state(), "progress": asdict(progress), "metrics": len(self._metrics)}
                save_checkpoint(self._journal.folder, {**state, "coached": bool(self._coach_steps)})
            self._journal.report.refresh()
        if trainer.driven_steps < trainer.env_steps:
            say(f"Stopping, since {PATIENCE} validations in a row brought no improvement")

    def _iterate(self, trainer: Trainer) -> dict[str, float]:
        try:
            values = trainer.iterate(self._drive, self._progress.episodes)
        except DivergedError as error:
            raise self._journal.diverged(error, self._progress.iteration) from None
        if self._scenario.has_paths:  # where the environment's reward is the metres gained
            values = {"distance_m": values.pop("return"), **values}
        return values

    def _drive(self, policy: Policy, codes: np.ndarray, probe_steps: int) -> list[Rollout]:
        progress = self._progress
        progress.batches += 1
        with_motion = bool(probe_steps) and self._start.demonstrations[0].motion is not None
        results = self._fleet.drive(
            policy, codes, Purpose.TRAINING, self._config.seed, progress.batches, probe_steps, with_motion
        )
        rollouts = [each.rollout for each in results]
        progress.driven_steps += (steps := sum(map(len, rollouts)))
        # Long episodes that fail early would leave the next batch tiny.
        enough = round(self._batch_steps * len(rollouts) / steps)
        progress.episodes = max(self._planned_episodes, min(enough, MAX_TOPPED_UP_EPISODES))
        return rollouts

    def _validate(self) -> float:
        progress = self._progress
        results = list(self._fleet.drive(self._policy, self._validation_codes, Purpose.VALIDATION, self._config.seed))
        unpaced = self._judge([each.rollout for each in results])
        speed_mps = float(np.concatenate([each.rollout.vectors[:, 0] for each in results]).mean())
        score = unpaced - pace_gap(speed_mps, progress.video_mps)
        self._journal.report.add_stage(progress.iteration, [(each.rollout.code, each.telemetry) for each in results])
        progress.stale_validations += 1
        if score > progress.best_score - pace_gap(progress.best_mps, progress.video_mps):
            progress.best_score, progress.best_mps, progress.stale_validations = unpaced, speed_mps, 0
            self._kept_targets = list(self._start.targets)  # which each round of BCO rewrites
            if progress.iteration:  # the clone is in the journal from the start
                self._journal.keep(progress.iteration)
        return score

    def _has_stalled(self) -> bool:
        return self._config.early_stopping and self._progress.stale_validations >= PATIENCE

    def _record(self, values: dict[str, float]) -> None:
        iteration, steps = self._progress.iteration, self._progress.driven_steps
        self._metrics.add(iteration, {"env_steps": steps, **values})
        said = ", ".join(phrase.format(values[name]) for name, phrase in PHRASES.items() if name in values)
        say(f"Iteration {iteration}, {steps:,} of {self._env_steps + self._coach_steps:,} steps: {said}")
