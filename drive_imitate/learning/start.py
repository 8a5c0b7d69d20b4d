"""Before any driving: find the demonstrations' styles, and clone a policy on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from drive_imitate.config import LearningConfig
from drive_imitate.learning.cloning import clone
from drive_imitate.learning.discovery import sort_into_styles, style_directions
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.summary import Summary
from drive_imitate.learning.trajectory import Trajectory, sample_steps

SAMPLE_STEPS, SAMPLE_NUMBERS = 2000, 50_000_000  # the most that scales and principal components are taken from


@dataclass(frozen=True)
class Start:
    policy: Policy
    summary: Summary
    demonstrations: list[Trajectory]  # each with its code
    states: list[Tensor]  # their summaries
    directions: Tensor  # in which those differ between episodes


def discover_and_clone(
    demonstrations: Sequence[Trajectory], interface: Interface, config: LearningConfig, device: str
) -> Start:
    rng = np.random.default_rng(config.seed)
    uniform = np.full(config.latent, 1 / max(1, config.latent), np.float32)
    coded = [replace(each, code=uniform) for each in demonstrations]
    sample_size = min(SAMPLE_STEPS, SAMPLE_NUMBERS // (1 + coded[0].features[0].size))
    sample = sample_steps(coded, sample_size, rng, torch.device(device))
    policy = Policy.for_steps(sample, interface)
    summary = Summary(sample, policy)
    states = [summary(each) for each in coded]

    lengths = np.array([len(each) for each in coded])
    whole = lengths >= min(lengths.max() / 2, np.sort(lengths)[-max(1, config.latent)])
    arrays = [each.cpu().double().numpy() for each in states]
    directions = style_directions([each for each, is_whole in zip(arrays, whole, strict=True) if is_whole])
    if config.latent and config.discovery:
        places = np.array([each.mean(0) for each in arrays]) @ directions
        codes = np.eye(config.latent, dtype=np.float32)[sort_into_styles(places, whole, config.latent, config.seed)]
        coded = [replace(each, code=code) for each, code in zip(coded, codes, strict=True)]
    policy.prior = torch.tensor(np.mean([each.code for each in coded], 0), device=device)

    clone(policy, coded, rng)
    return Start(policy, summary, coded, states, torch.tensor(directions, dtype=torch.float32, device=device))
