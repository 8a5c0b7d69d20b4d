"""A world of laps, in which the critic and the value function see the car's state."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.driving.laps import DemonstratedLap
from drive_imitate.driving.pedal import TO_CONTROLS, with_two_pedals
from drive_imitate.driving.profiles import LapStyles
from drive_imitate.driving.rewards import augmentation
from drive_imitate.driving.starts import DemonstratedStarts
from drive_imitate.driving.state import NEAR_CAR, SPEED, state_size
from drive_imitate.driving.view import StateView
from drive_imitate.models.actor import Actor
from drive_imitate.models.codes import CodeSpace, style_of
from drive_imitate.models.learner import Pairs, join, small_network
from drive_imitate.models.loading import load_policy
from drive_imitate.models.policy import Policy
from drive_imitate.models.posterior import Posterior
from drive_imitate.rollouts.stints import Stint, StintsJob
from drive_imitate.training.validation import lap_score
from drive_imitate.training.world import Training, Validation, World
from recorder.seeds import Purpose
from torcs_sim.env import MAX_STEPS
from torcs_sim.race import STEP_S
from torcs_sim.tasks import Lap

SLOWEST_MPS = 10  # a validation lap that is slower is cut off
REMEMBERED_FAILURES = 24


class LapWorld(World):
    """Its policy is a teacher, which reads the state too, until it is told to `observe`."""

    styles: LapStyles

    def __init__(
        self,
        training: Training,
        laps: Sequence[tuple[DemonstratedLap, np.ndarray]],
        styles: LapStyles,
        space: CodeSpace,
    ) -> None:
        """Each lap comes with its code."""
        self._training, self._plan, self._hyper = training, (plan := training.plan), plan.hyper
        self.laps, self.styles, self.view, self.targets = (
            laps,
            styles,
            StateView(plan.spec.roads(), styles, state_size(plan.spec.traffic)),
            [],
        )
        pieces = [(piece, code) for lap, code in laps for piece in lap.pieces]
        self.demonstrated = self.taught = join([self._transitions(*each) for each in pieces])
        self.posterior = Posterior(self.demonstrated.inputs.shape[1], space, plan.hyper.hidden_width).to(plan.device)
        self.pair_network = self.state_network = small_network
        self.state_size = self.view(pieces[0][0], 0).shape[1]
        by_style = [
            [piece for piece, code in pieces if style_of(code) == style] for style in range(len(styles.profiles))
        ]
        states = [np.concatenate(each or [pieces[0][0]]) for each in by_style]
        self._starts = DemonstratedStarts(states, self.view, plan.spec.car or "", plan.hyper)
        self._mean_mps = float(np.concatenate(states)[:, SPEED].mean())
        self._failures: list[tuple[int, list[float]]] = []  # each with its style
        blind = replace(
            plan.spec, observe="sensors", columns=(), traffic=min(plan.spec.traffic, plan.hyper.most_traffic)
        )
        self._open(blind if plan.hyper.teacher else plan.spec, by_state=plan.hyper.teacher)

    def observe(self) -> None:
        """From now on, the policy is one that drives by its own observation."""
        self.collector.close()
        self._open(self._plan.spec, by_state=False)

    def explore(self, policy: Policy, steps: int, iteration: int) -> list[Stint]:
        stints = self.drive(policy.actor(), steps, iteration, self._by_state)
        for stint in stints:
            beyond_m = self.view.beyond_edge_m(stint.states)
            if stint.terminated or beyond_m.max() > Lap.verge_m / 2:
                worst = stint.states[-1 if stint.terminated else beyond_m.argmax()]
                self._failures = [*self._failures, (style_of(stint.code), worst.tolist())][-REMEMBERED_FAILURES:]
        # After a switch the fastest code is always too slow, which the critic would have it make up for everywhere.
        return [replace(each, weight=self._hyper.switched_weight) if each.follows_switch else each for each in stints]

    def drive(self, actor: Actor, steps: int, iteration: int, by_state: bool, length: int | None = None) -> list[Stint]:
        """Short episodes from demonstrated states, which make up `steps` if none fails."""
        rng, length = np.random.default_rng([self._hyper.seed, iteration, 1]), length or self._hyper.episode_steps
        codes = (actor.codes.evenly if self._hyper.even_codes else actor.codes).draw(math.ceil(steps / length), rng)
        orders = [(self._switches(code, actor.codes, rng), self._start(style_of(code), rng)) for code in codes]
        return self._run(actor, orders, (Purpose.TRAINING, self._hyper.seed, iteration), min(steps, length), by_state)

    def pairs(self, rollout: Any) -> Pairs:
        return self._transitions(rollout.states, rollout.code)

    def states(self, rollout: Any) -> Tensor:
        return torch.from_numpy(self.view(rollout.states, style_of(rollout.code))).to(self._plan.device)

    def extra_rewards(self, rollout: Rollout) -> dict[str, np.ndarray]:
        """People drive right up to the edge, so only the verge counts as a near miss of it."""
        assert rollout.states is not None
        near = np.column_stack([rollout.states[:, NEAR_CAR], self.view.beyond_edge_m(rollout.states) / Lap.verge_m])
        controls = (rollout.actions @ TO_CONTROLS).clip([-1, 0, 0], 1)
        return augmentation(replace(rollout, actions=controls, surroundings=near), self._hyper)

    def cloning_targets(self) -> list[Trajectory]:
        return self.targets

    def validate(self, policy: Policy) -> Validation:
        """Whole laps."""
        hyper, actor = self._hyper, policy.actor()
        actor = actor.with_noise(self._by_state * hyper.validation_noise * actor.std)
        orders = [([code], dict[str, Any]()) for code in policy.codes.for_validation(hyper.validation_episodes)]
        steps = math.ceil(self.view.lengths_m.max() / min(SLOWEST_MPS, self._mean_mps / 2) / STEP_S)
        stints = self._run(actor, orders, (Purpose.VALIDATION, hyper.seed, 0), steps, self._by_state)
        score = float(np.mean([lap_score(each, self.styles, hyper) for each in stints]))
        return Validation(score, _describe_laps(stints), [(each.code, each.telemetry) for each in stints])

    def episode_codes(self) -> list[np.ndarray | None]:
        return list(map({lap.path: code for lap, code in self.laps}.get, self._plan.episodes.paths))

    def storable(self, policy: Policy) -> Policy | None:
        if self._by_state:
            return None
        weights = with_two_pedals({name: each.cpu().numpy() for name, each in policy.state_dict().items()})
        return load_policy({name: torch.tensor(each) for name, each in weights.items()})

    def state_dict(self) -> Any:
        return copy.copy(self._failures)

    def load_state_dict(self, state: Any) -> None:
        self._failures = list(state)

    def _open(self, spec: Any, by_state: bool) -> None:
        self._by_state, spec = by_state, replace(spec, laps=1, steps=MAX_STEPS)
        self.collector = self._training.enter_context(self._plan.collector(spec, "aux" if by_state else None))

    def _run(
        self, actor: Actor, orders: Sequence[tuple], seed: tuple[Purpose, int, int], steps: int, by_state: bool
    ) -> list[Stint]:
        """Each order is an episode's codes and its options."""
        rest = steps, self.view, by_state, not self._by_state
        jobs = [
            StintsJob(actor, codes, (*seed, index), options, *rest) for index, (codes, options) in enumerate(orders)
        ]
        return [stint for stints in self.collector.run(jobs) for stint in stints]

    def _start(self, style: int, rng: np.random.Generator) -> dict[str, Any]:
        return self._starts.draw(style, [np.array(state) for own, state in self._failures if own == style], rng)

    def _switches(self, code: np.ndarray, space: CodeSpace, rng: np.random.Generator) -> list[np.ndarray]:
        """Some episodes go on to other codes. A switch leaves the car where its new style never is."""
        codes, used = [code], np.eye(len(code), dtype=np.float32)[space.prior > 0]
        if len(used) > 1 and rng.random() < self._hyper.switching_share:
            for _ in range(rng.integers(*self._hyper.switches, endpoint=True)):
                codes.append(rng.choice([each for each in used if style_of(each) != style_of(codes[-1])]))
        return codes

    def _transitions(self, states: np.ndarray, code: np.ndarray) -> Pairs:
        columns = *self.view.transitions(states, style_of(code)), np.tile(code, (len(states) - 1, 1))
        return Pairs(*(torch.tensor(each, dtype=torch.float32, device=self._plan.device) for each in columns))


def _describe_laps(stints: Sequence[Stint]) -> str:
    styles = sorted({style_of(each.code) for each in stints})
    times_s = [[e.lap_time_s for e in stints if e.lap_time_s and style_of(e.code) == style] for style in styles]
    medians = ", ".join(f"{np.median(each):.1f}" if each else "-" for each in times_s)
    return f"{sum(map(len, times_s))} of {len(stints)} validation laps finished" + f", in {medians} s" * any(times_s)
