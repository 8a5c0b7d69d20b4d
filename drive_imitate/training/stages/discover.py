"""Finding the styles in what the policy observes, and making a policy and a posterior for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.discovery import count_styles, grade, sort_into_styles, style_directions
from drive_imitate.data.demonstrations import usable_stretches
from drive_imitate.data.steps import sample_steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.env_spec import ECHOES
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.paper_networks import PaperPolicy, PictureView
from drive_imitate.models.policy import Guess, Interface, Policy, Shape, reach_of
from drive_imitate.models.posterior import PosteriorLearner
from drive_imitate.models.summary import Summary
from drive_imitate.training.observed_world import ObservedWorld
from drive_imitate.training.stages.base import Stage
from drive_imitate.training.validation import Validator
from recorder.console import count, say

SAMPLE_STEPS, SAMPLE_NUMBERS = 2000, 50_000_000  # the most that scales and principal components are taken from
MIN_CHANGE_SCALE = 0.02  # of a state's own
DRIVING_ACTIONS, DRIVING_SPEED = Guess((0, 0.3, 0), (0.07, 0.25, 0.06)), Guess((25,), (8,))


class Discover(Stage):
    """Nothing that the posterior reads is fitted to the episodes that are held out, so they can measure it."""

    def begin(self) -> None:
        hyper, training = self.hyper, self.training
        stretches, is_taught = self._stretches()
        size = min(SAMPLE_STEPS, SAMPLE_NUMBERS // (1 + stretches[0].features[0].size))
        sample = sample_steps(_those(stretches, is_taught), size, training.rng, torch.device(self.plan.device))
        summary = Summary.of(sample, scales := Policy.for_steps(sample, self._interface()), hyper.summary_components)
        directions, styles, numbers = self._discover(stretches, is_taught, summary)
        coded = [
            replace(each, code=code)
            for each, code in zip(stretches, np.hstack([styles, numbers], dtype=np.float32), strict=True)
        ]
        self._say(styles)

        is_paper, taught = hyper.networks == "paper", _those(coded, is_taught)
        training.policy = policy = (PaperPolicy if is_paper else Policy).like(scales, styles.mean(0), hyper.continuous)
        policy.log_std.requires_grad_(hyper.learns_std)
        if not (hyper.reads_actions and hyper.warm_start):
            policy.quieten(0)
        with torch.random.fork_rng(devices=[]):  # so that a seed's clone is the same whatever the posterior is
            change_gain = None if hyper.reads_actions else _change_gain(taught, summary)
            labeller = Labeller.untrained(
                policy, PictureView(policy) if is_paper else summary, change_gain, hyper.hidden_width
            )
            validator = Validator(self.plan, coded, summary, directions)
            training.world = world = ObservedWorld(training, labeller, coded, taught, validator)
            if hyper.discovery and policy.code_size:
                PosteriorLearner(labeller.posterior, hyper).update(world.taught.sample, hyper.posterior_first_updates)

    def _stretches(self) -> tuple[list[Trajectory], np.ndarray]:
        """Those worth imitating, and whether each is taught."""
        files, held_out = self.plan.episodes, set(self.plan.sources.held_out)
        episodes = zip(files.paths, files.episodes, self.training.episodes, strict=True)
        found = [
            (whole.stretch(*each), path not in held_out)
            for path, file, whole in episodes
            for each in usable_stretches(file)
        ]
        is_taught = np.array([each for _, each in found])
        return [each for each, _ in found], is_taught | (is_taught.sum() < self.hyper.fewest_episodes)

    def _interface(self) -> Interface:
        spec, hyper, actions = self.plan.spec, self.hyper, self.plan.spec.action_space()
        hidden = [index for index, name in enumerate(spec.columns) if name in ECHOES and not hyper.past_actions]
        middle = (np.nan_to_num(actions.low, neginf=-1) + np.nan_to_num(actions.high, posinf=1)) / 2
        usual = Guess(middle.tolist(), (reach_of(actions) / 2).tolist()) if spec.observe == "state" else DRIVING_ACTIONS
        return Interface(actions, hyper.exploration, hidden, usual, DRIVING_SPEED, Shape.of(hyper))

    def _discover(
        self, stretches: Sequence[Trajectory], is_taught: np.ndarray, summary: Summary
    ) -> tuple[np.ndarray, ...]:
        """The style directions, and both parts of each stretch's code. Without discovery, that is the mean code."""
        hyper, lengths = self.hyper, np.array([len(each) for each in stretches]) * is_taught
        whole = lengths >= min(lengths.max() / 2, np.sort(lengths)[-hyper.fewest_episodes])
        states = [summary(each).cpu().double().numpy() for each in stretches]
        directions = style_directions(_those(states, whole), hyper, summary.prominence())
        places = np.array([each.mean(0) for each in states]) @ directions
        size = count_styles(places[whole], hyper) if hyper.latent == "auto" else hyper.latent
        if not hyper.discovery:
            return directions, np.full((len(places), size), 1 / max(1, size)), np.zeros((len(places), hyper.continuous))
        styles = sort_into_styles(places, whole, size, hyper)
        return directions, np.eye(max(1, size), size)[styles], grade(places, whole, styles, hyper.continuous)

    def _say(self, styles: np.ndarray) -> None:
        if self.hyper.latent == "auto":
            say(
                f"The demonstrations show {count(size, 'style') if (size := styles.shape[1]) > 1 else 'only one style'}"
            )
        if styles.shape[1] > 1 and self.hyper.discovery:
            sizes = ", ".join(f"code {code} has {total:.0f}" for code, total in enumerate(styles.sum(0)))
            say(f"Sorted the demonstrations into styles: {sizes}")


def _those[Item](items: Sequence[Item], chosen: np.ndarray) -> list[Item]:
    return [items[index] for index in np.flatnonzero(chosen).tolist()]


def _change_gain(demonstrations: Sequence[Trajectory], summary: Summary) -> Tensor:
    changes = torch.cat([summary(each).diff(dim=0) for each in demonstrations])
    return 1 / changes.std(0, correction=0).clamp(min=MIN_CHANGE_SCALE)
