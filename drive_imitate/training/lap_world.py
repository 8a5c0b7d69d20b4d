"""Laps of TORCS, as the algorithms ask for them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.config import TrainConfig
from drive_imitate.driving.pedal import TO_CONTROLS
from drive_imitate.driving.rewards import Caution, augmentation
from drive_imitate.driving.state import NEAR_CAR, SPEED
from drive_imitate.driving.view import StateView
from drive_imitate.models.codes import style_of
from drive_imitate.models.learner import Pairs, join
from drive_imitate.models.policy import Policy
from drive_imitate.recipes import LapRecipe
from drive_imitate.rollouts.collector import Collector, Order, Stint
from drive_imitate.training.lap_data import LapData
from drive_imitate.training.validation import Validation, judge
from recorder.seeds import Purpose
from torcs_sim.race import STEP_S
from torcs_sim.tasks import Lap

SLOWEST_MPS = 10  # a validation lap that is slower is cut off
VALIDATION_LAPS = 2  # for each code, at the least


class LapWorld:
    """InfoGAIL's world, for a policy that drives `by_state`, or else by what the `collector`'s games observe."""

    def __init__(
        self, collector: Collector, data: LapData, config: TrainConfig, recipe: LapRecipe, by_state: bool
    ) -> None:
        self._collector, self._data, self._view, self._recipe = collector, data, data.view, recipe
        self._seed, self._by_state = config.seed, by_state
        self._rewards = replace(config, reward_speed=recipe.speed_share * config.reward_speed)
        self._is_racing = config.is_racing
        self.state_size = data.view(data.laps[0].states, 0).shape[1]

    def explore(self, policy: Policy, steps: int, iteration: int) -> list[Stint]:
        return self.drive(policy, steps, iteration, 1.0, self._by_state)

    def states(self, rollout: Stint) -> np.ndarray:
        return self._view(rollout.states, style_of(rollout.code))

    def transitions(self, rollout: Stint) -> Pairs:
        return self._transitions(rollout.states, rollout.code)

    def demonstrated(self) -> Pairs:
        coded = zip(self._data.laps, self._data.codes, strict=True)
        return join([self._transitions(piece, code) for lap, code in coded for piece in lap.pieces])

    def extra_rewards(self, rollout: Stint) -> dict[str, np.ndarray]:
        """People drive right up to the edge, so only the verge counts as a near miss of it."""
        near = np.column_stack([rollout.states[:, NEAR_CAR], self._view.beyond_edge_m(rollout.states) / Lap.verge_m])
        shown = replace(rollout, actions=(rollout.actions @ TO_CONTROLS).clip([-1, 0, 0], 1), surroundings=near)
        return augmentation(shown, self._rewards, Caution(self._recipe.caution))

    def validate(self, policy: Policy) -> Validation:
        """Whole laps, from the same starts each time."""
        space = policy.codes.evenly
        count = max(VALIDATION_LAPS * space.discrete, self._recipe.validation_laps)
        orders = [Order([code], {}) for code in space.draw(count, np.random.default_rng(0))]
        steps = math.ceil(self._view.lengths_m.max() / min(SLOWEST_MPS, self._data.mean_mps / 2) / STEP_S)
        seed, noise = (Purpose.VALIDATION, self._seed, 0), self._recipe.validation_noise * self._by_state
        stints = self._collector.drive(policy, orders, steps, seed, noise, self._by_state)
        return judge(stints, self._data.styles, self._is_racing)

    def drive(
        self, policy: Policy, steps: int, iteration: int, noise: float, by_state: bool, length: int | None = None
    ) -> list[Stint]:
        """Short episodes from demonstrated states, which make up `steps` if none fails."""
        rng, length = np.random.default_rng([self._seed, iteration, 1]), length or self._recipe.episode_steps
        codes = policy.codes.evenly.draw(math.ceil(steps / length), rng)
        orders = [Order(self._switches(code, rng), self._data.starts.draw(style_of(code), rng)) for code in codes]
        seed = Purpose.TRAINING, self._seed, iteration
        return self._collector.drive(policy, orders, min(steps, length), seed, noise, by_state)

    def _switches(self, code: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Some episodes go on to other codes. A switch leaves the car where its new style never is."""
        codes, used = [code], np.eye(len(code), dtype=np.float32)[self._data.space.prior > 0]
        if len(used) > 1 and rng.random() < self._recipe.switching_share:
            for _ in range(rng.choice(self._recipe.switches)):
                codes.append(rng.choice([each for each in used if style_of(each) != style_of(codes[-1])]))
        return codes

    def _transitions(self, states: np.ndarray, code: np.ndarray) -> Pairs:
        columns = *self._view.transitions(states, style_of(code)), np.tile(code, (len(states) - 1, 1))
        return Pairs(*(torch.tensor(each, dtype=torch.float32, device=self._data.device) for each in columns))


class LapClassroom:
    """DAgger's classroom, in a `world` whose games give the student's observation."""

    def __init__(self, world: LapWorld, teacher: Policy, view: StateView, recipe: LapRecipe) -> None:
        self._world, self._teacher, self._view, self._recipe = world, teacher, view, recipe

    def practise(self, student: Policy | None, steps: int, iteration: int) -> Sequence[Stint]:
        driver = student.with_std(self._teacher.std) if student else self._teacher
        return self._world.drive(driver, steps, iteration, self._recipe.student_noise, by_state=not student)

    def privileged(self, rollout: Stint) -> np.ndarray:
        return rollout.states

    @torch.no_grad()
    def advise(self, vectors: np.ndarray, privileged: np.ndarray, codes: Tensor) -> tuple[Tensor, Tensor]:
        """A picture is the same at any speed, so it is asked about at others too. The speed is `aux`'s first number."""
        if scatter := self._recipe.speed_scatter:
            gains = 1 + scatter * torch.randn(len(vectors)).numpy()
            vectors[:, 0] *= gains
            privileged[:, SPEED] *= gains
        seen = codes.new_tensor(self._view(privileged, np.array(list(map(style_of, codes.cpu().numpy())))))
        return codes.new_tensor(vectors), self._teacher(seen, seen, codes).clamp(*self._teacher.action_bounds)
