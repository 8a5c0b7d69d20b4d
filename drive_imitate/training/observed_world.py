"""A world in which every network sees only what the policy observes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import looking_ahead
from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.driving.rewards import augmentation
from drive_imitate.models.actor import Actor
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.learner import join
from drive_imitate.models.paper_networks import MapView
from drive_imitate.models.policy import Policy
from drive_imitate.models.summary import Summary, View
from drive_imitate.training.validation import Validator
from drive_imitate.training.world import Training, Validation, World
from recorder.seeds import Purpose
from torcs_sim import surroundings

FEWEST_EPISODES, ENOUGH_SHARE = 2, 0.75  # of a batch, and of its steps
SUMMARY_SHARE = 0.3  # beside the surroundings, which say more in fewer numbers


class ObservedWorld(World):
    """`demonstrations` have their codes, and `taught` are those of them that are not held out."""

    labeller: Labeller

    def __init__(
        self,
        training: Training,
        labeller: Labeller,
        demonstrations: Sequence[Trajectory],
        taught: Sequence[Trajectory],
        validator: Validator,
    ) -> None:
        plan = training.plan
        self.collector, self._hyper, self._spec = (
            training.enter_context(plan.collector(plan.spec)),
            plan.hyper,
            plan.spec,
        )
        self.labeller, self.posterior, self.validator = labeller, labeller.posterior, validator
        self.demonstrations, self._episodes = demonstrations, training.episodes
        self.targets = [looking_ahead(each, plan.lookahead_steps) for each in demonstrations if each.actions.shape[1]]
        self.demonstrated, self.taught = (join(list(map(labeller.pairs, each))) for each in (demonstrations, taught))
        self._value_view: View = labeller.view if isinstance(labeller.view, Summary) else MapView(labeller.policy)
        self.pair_network, self.state_network = labeller.view.network, self._value_view.network
        self._has_surroundings = plan.spec.has_laps and isinstance(labeller.view, Summary)
        self.state_size = self._value_view.size + surroundings.SIZE * self._has_surroundings

    def explore(self, policy: Policy, steps: int, iteration: int) -> list[Rollout]:
        return self.drive(policy.actor(), steps, iteration, extras=self.labeller.view.extras)

    def drive(self, actor: Actor, steps: int, iteration: int, **options: Any) -> list[Rollout]:
        """Whole episodes, and more of them if they end early. The `options` are an `EpisodeJob`'s."""
        rng, rollouts = np.random.default_rng([self._hyper.seed, iteration, 1]), list[Rollout]()
        space = actor.codes.evenly if self._hyper.even_codes else actor.codes
        while (driven := sum(map(len, rollouts))) < ENOUGH_SHARE * steps:
            wanted = round((steps - driven) * len(rollouts) / driven) if rollouts else round(steps / self._spec.steps)
            codes = space.draw(max(FEWEST_EPISODES, min(wanted, 4 * len(rollouts) or wanted)), rng)
            results = self.collector.drive(
                actor, codes, Purpose.TRAINING, self._hyper.seed, iteration, len(rollouts), **options
            )
            rollouts += [each.rollout for each in results]
        return rollouts

    def pairs(self, rollout: Rollout) -> Any:
        return self.labeller.pairs(rollout)

    def states(self, rollout: Rollout) -> Tensor:
        states = self._value_view(rollout)
        if self._has_surroundings:
            return torch.cat([SUMMARY_SHARE * states, states.new_tensor(rollout.surroundings)], 1)
        return states

    def extra_rewards(self, rollout: Rollout) -> dict[str, np.ndarray]:
        return augmentation(rollout, self._hyper)

    def cloning_targets(self) -> list[Trajectory]:
        """Where discovery gave the demonstrations no codes, and the posterior has a part to play, it gives them."""
        if self._hyper.discovery or not (self._hyper.info_weight and self.targets and self.labeller.policy.code_size):
            return self.targets
        return [
            replace(target, code=self._code_of(each))
            for target, each in zip(self.targets, self.demonstrations, strict=True)
        ]

    def validate(self, policy: Policy) -> Validation:
        codes = policy.codes.for_validation(self._hyper.validation_episodes)
        results = list(self.collector.drive(policy.actor(), codes, Purpose.VALIDATION, self._hyper.seed))
        score = self.validator([each.rollout for each in results])
        return Validation(score, f"validation score {score:.2f}", [(e.rollout.code, e.telemetry) for e in results])

    def episode_codes(self) -> list[np.ndarray]:
        return list(map(self._code_of, self._episodes))

    def _code_of(self, episode: Trajectory) -> np.ndarray:
        labels = self.labeller(episode)
        return self.labeller.policy.codes.of(labels.style, labels.numbers)
