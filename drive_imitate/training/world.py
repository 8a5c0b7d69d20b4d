"""What the stages work on."""

import abc
import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drive_imitate.algorithms.infogail import Problem
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.driving.profiles import LapStyles
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.policy import Policy
from drive_imitate.rollouts.collector import Collector
from drive_imitate.training.plan import Plan
from feature_cache.cache import FeatureCache
from torcs_sim.errors import DriveError


class Validation(NamedTuple):
    """By a fixed rule, since the critic's opinion moves. It sees no labels."""

    score: float
    words: str
    paths: Sequence[tuple[np.ndarray, dict[str, np.ndarray]]]  # each with its code


class World(Problem):
    """The environments, and the demonstrations once they have codes."""

    collector: Collector
    targets: list[Trajectory]  # the demonstrations as the policy sees them, if there are actions to clone
    labeller: Labeller | None = None
    styles: LapStyles | None = None

    @abc.abstractmethod
    def validate(self, policy: Policy) -> Validation:
        """From the same starts each time."""

    @abc.abstractmethod
    def episode_codes(self) -> Sequence[np.ndarray | None]:
        """Of each of the plan's episodes, as things stand; None if it is left out."""

    def storable(self, policy: Policy) -> Policy | None:
        """As it would drive by itself, if it can."""
        return policy

    def state_dict(self) -> Any:
        """Whatever exploring has changed."""

    def load_state_dict(self, state: Any) -> None:
        """Take that up again."""


class Training(contextlib.ExitStack):
    """What one stage hands to the next. The first makes the `world` and the `policy`."""

    world: World
    policy: Policy

    def __init__(self, plan: Plan, episodes: Sequence[Trajectory]) -> None:
        super().__init__()
        self.plan, self.episodes, self.rng = plan, episodes, np.random.default_rng(plan.hyper.seed)


def load(plan: Plan) -> Training:
    """With the episodes as the policy observes them, unless it learns from a teacher instead."""
    hyper = plan.hyper
    if len(hyper.exploration) not in (1, size := 2 if plan.laps else plan.spec.action_space().shape[0]):
        raise DriveError(f"there are {size} actions: give --exploration one number, or one for each")
    if hyper.teacher:
        return Training(plan, [])
    cache = FeatureCache(plan.encoder, plan.sources.cache, plan.workers) if plan.encoder else None
    extras = ["pictures"] * (hyper.networks == "paper") + ["motion"] * (bool(cache) and "bco" in hyper.stages)
    return Training(plan, list(plan.episodes.trajectories(cache, extras)))
