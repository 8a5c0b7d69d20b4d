"""Driving many episodes at once."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from drive_imitate.env_spec import EnvSpec
from drive_imitate.models.actor import Actor
from drive_imitate.rollouts.episodes import EpisodeJob, Result
from drive_imitate.rollouts.process import WorkerProcess
from drive_imitate.rollouts.worker import Job, Worker
from feature_cache.encoder import CpuEncoder, load_encoder
from feature_cache.recipe import Recipe
from recorder.seeds import Purpose
from recorder.workers import Workers
from torcs_sim.errors import DriveError


class Collector(contextlib.ExitStack):
    """Environments that live until it is closed: here, or on the Ray cluster at `ray`. `observe` is a `Worker`'s."""

    def __init__(
        self,
        spec: EnvSpec,
        recipe: Recipe | None,
        workers: int | None,
        ray: str | None = None,
        observe: str | None = None,
    ) -> None:
        super().__init__()
        make: Any
        if ray:
            make, workers = self._on_cluster(ray, spec, recipe, workers, observe)
        elif spec.has_laps and not recipe:  # a step without a picture is mostly Python, which threads cannot share out
            make = partial(WorkerProcess, spec, observe)
        else:
            make = partial(Worker, spec, observe, load_encoder(recipe) if recipe else None)
            workers = 1 if spec.is_exclusive or spec.observe == "state" else workers
        self._workers: Workers[Any] = self.enter_context(Workers(make, workers))

    def run[Outcome](self, jobs: Iterable[Job[Outcome]]) -> Iterator[Outcome]:
        """In their order."""
        return self._workers.map(lambda worker, job: worker.drive(job), jobs)

    def drive(
        self,
        actor: Actor,
        codes: Iterable[np.ndarray],
        purpose: Purpose,
        seed: int,
        iteration: int = 0,
        first: int = 0,
        **options: Any,
    ) -> Iterator[Result]:
        """An episode with each code, numbered from `first`. The `options` are an `EpisodeJob`'s."""
        numbered = enumerate(codes, first)
        return self.run(
            [EpisodeJob(actor, code, (purpose, seed, iteration, index), **options) for index, code in numbered]
        )

    def _on_cluster(
        self, address: str, spec: EnvSpec, recipe: Recipe | None, workers: int | None, observe: str | None
    ) -> tuple[Any, int]:
        from drive_imitate.rollouts.cluster import Cluster  # Ray is an extra

        if spec.is_exclusive:
            raise DriveError(f"{spec.simulator} runs one game on a machine: leave --ray out")
        encoder = load_encoder(replace(recipe, device="cpu")) if recipe else None
        assert isinstance(encoder, CpuEncoder | None)
        cluster = self.enter_context(Cluster(address, spec, observe, encoder))
        return lambda: cluster, workers or cluster.cores
