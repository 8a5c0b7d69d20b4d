"""Driving many episodes at once."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from drive_imitate.models.policy import Policy
from drive_imitate.rollouts.worker import Job, Result, Worker
from drive_imitate.scenario import Scenario
from feature_cache.encoder import CpuEncoder, Encoder, load_encoder
from feature_cache.recipe import Recipe
from recorder.seeds import Purpose
from recorder.workers import Workers
from torcs_sim.errors import DriveError


def start_workers(
    owner: contextlib.ExitStack,
    kind: Callable[[Scenario, Encoder | None], Any],
    scenario: Scenario,
    recipe: Recipe | None,
    count: int | None,
    ray: str | None,
) -> Workers:
    """Workers of that `kind`, here or on the Ray cluster at `ray`, until their `owner` is closed."""
    if not ray:
        encoder = load_encoder(recipe) if recipe else None
        return owner.enter_context(Workers(lambda: kind(scenario, encoder), count))
    from drive_imitate.rollouts.cluster import Cluster

    portable = load_encoder(replace(recipe, device="cpu")) if recipe else None
    assert isinstance(portable, CpuEncoder | None)
    cluster = owner.enter_context(Cluster(ray, kind, scenario, portable))
    return owner.enter_context(Workers(lambda: cluster, count or cluster.cores))


class Fleet(contextlib.ExitStack):
    """Workers that live until it is closed: here, or on the Ray cluster at `ray`. Those here can also film."""

    def __init__(
        self, scenario: Scenario, recipe: Recipe | None, count: int | None, ray: str | None = None, films: bool = False
    ) -> None:
        super().__init__()
        if ray and scenario.is_exclusive:
            raise DriveError(f"{scenario.simulator} runs one game on a machine: leave --ray out")
        # Without a game's process, a step is all Python, so more threads would only fight for the interpreter.
        count = 1 if not ray and (scenario.is_exclusive or scenario.observe == "state") else count
        self._workers = start_workers(
            self, partial(Worker, films=True) if films else Worker, scenario, recipe, count, ray
        )

    def drive(
        self,
        policy: Policy,
        codes: Iterable[np.ndarray],
        purpose: Purpose,
        seed: int,
        iteration: int = 0,
        probe_steps: int = 0,
        with_motion: bool = False,
        switch_steps: int = 0,
    ) -> Iterator[Result]:
        """An episode with each code, in order."""
        weights = policy.to_bytes()
        jobs = [
            Job(weights, code, purpose, seed, iteration, episode, probe_steps, with_motion, switch_steps)
            for episode, code in enumerate(codes)
        ]
        return self._workers.map(lambda worker, job: worker.drive(job), jobs)
