"""Before any driving: find the demonstrations' styles, and if they have actions, clone a policy on them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.algorithms.cloning import clone, looking_ahead
from drive_imitate.algorithms.discovery import count_styles, grade, sort_into_styles, style_directions
from drive_imitate.config import MAX_CODES, LearningConfig
from drive_imitate.data.trajectory import Trajectory, sample_steps
from drive_imitate.learning.labeller import Labeller
from drive_imitate.learning.summary import Summary
from drive_imitate.learning.tuning import Tuning
from drive_imitate.models.learner import Pairs, join
from drive_imitate.models.paper_networks import PaperPolicy, PictureView
from drive_imitate.models.policy import Interface, Policy

SAMPLE_STEPS, SAMPLE_NUMBERS = 2000, 50_000_000  # the most that scales and principal components are taken from
POSTERIOR_UPDATES = 200
MIN_CHANGE_SCALE = 0.02  # of a state's own


@dataclass(frozen=True)
class Start:
    policy: Policy
    labeller: Labeller
    demonstrations: list[Trajectory]  # each with its code
    targets: list[Trajectory]  # the same, with the actions that are cloned, which BCO keeps rewriting
    taught: Pairs  # those of their pairs that the posterior may learn from
    summary: Summary
    directions: Tensor  # in which summaries differ between episodes


def discover_and_clone(
    demonstrations: Sequence[Trajectory],
    held_out: Collection[int],
    interface: Interface,
    config: LearningConfig,
    tuning: Tuning,
    device: str,
) -> Start:
    """The posterior never learns from the demonstrations `held_out`, so that its accuracy can be measured on them."""
    rng = np.random.default_rng(config.seed)
    sample_size = min(SAMPLE_STEPS, SAMPLE_NUMBERS // (1 + demonstrations[0].features[0].size))
    sample = sample_steps(demonstrations, sample_size, rng, torch.device(device))
    summary = Summary.of(sample, scales := Policy.for_steps(sample, interface))
    directions, styles, numbers = _discover(demonstrations, summary, config)
    codes = np.hstack([styles, numbers]).astype(np.float32)
    coded = [replace(each, code=code) for each, code in zip(demonstrations, codes, strict=True)]

    full_size = config.networks == "paper"
    policy = (PaperPolicy if full_size else tuning.policy).like(scales, styles.mean(0), config.continuous)
    policy.log_std.requires_grad_(tuning.learns_std)
    targets = [looking_ahead(each, interface.lookahead_steps) for each in coded]
    if config.reads_actions:
        clone(policy, targets, config.discovery, rng, fewest_updates=tuning.fewest_cloning_updates)
    else:
        torch.nn.init.zeros_(policy.output.weight)  # so that it begins with the usual actions
        torch.nn.init.zeros_(policy.output.bias)

    view = PictureView(policy) if full_size else summary
    change_gain = None if config.reads_actions else _change_gain(demonstrations, summary)
    inputs = view.size + len(policy.action_mean if change_gain is None else change_gain)
    posterior = tuning.posterior(inputs, policy.codes, torch.device(device), view.network)
    labeller = Labeller(policy, view, posterior, change_gain)
    taught = join([labeller.pairs(each) for index, each in enumerate(coded) if index not in held_out])
    if config.discovery:
        labeller.posterior.update(taught.sample, POSTERIOR_UPDATES)
    return Start(
        policy, labeller, coded, targets, taught, summary, torch.tensor(directions, dtype=torch.float32, device=device)
    )


def _change_gain(demonstrations: Sequence[Trajectory], summary: Summary) -> Tensor:
    changes = torch.cat([summary(each).diff(dim=0) for each in demonstrations])
    return 1 / changes.std(0, correction=0).clamp(min=MIN_CHANGE_SCALE)


def _discover(
    demonstrations: Sequence[Trajectory], summary: Summary, config: LearningConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The style directions, and both parts of each demonstration's code. Without discovery, that is the mean code."""
    lengths = np.array([len(each) for each in demonstrations])
    whole = lengths >= min(lengths.max() / 2, np.sort(lengths)[-config.fewest_episodes])
    states = [summary(each).cpu().double().numpy() for each in demonstrations]
    directions = style_directions([states[index] for index in np.flatnonzero(whole)], summary.prominence())
    places = np.array([each.mean(0) for each in states]) @ directions
    count = count_styles(places[whole], MAX_CODES, config.seed) if config.latent == "auto" else config.latent
    if not config.discovery:
        return directions, np.full((len(places), count), 1 / max(1, count)), np.zeros((len(places), config.continuous))
    styles = sort_into_styles(places, whole, count, config.seed)
    return directions, np.eye(max(1, count), count)[styles], grade(places, whole, styles, config.continuous)
