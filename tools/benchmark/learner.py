"""A TRPO update against sb3-contrib's on the same network and batch."""

import copy
import warnings

import numpy as np
import torch

from drive_imitate.algorithms.trpo import trpo_step
from drive_imitate.data.steps import all_steps
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.recipes import DEFAULTS
from drive_imitate.rollouts.collector import Collector
from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from recorder.seeds import Purpose
from tools.benchmark.timing import RUN, Rows, seconds, side_by_side
from tools.sb3_oracle import sb3_trpo


def measure() -> Rows:
    run, hyper, cpu = Run.open(RUN), Hyperparameters(**DEFAULTS), torch.device("cpu")
    with Collector(run.spec, run.recipe_on(MachineConfig(device="cpu")), None) as collector:
        codes = np.tile(run.codes, (hyper.batch_steps // run.spec.steps // 2, 1))
        rollouts = [result.rollout for result in collector.drive(run.policy.actor(), codes, Purpose.TRAINING, 0)]

    for batch in (rollouts, 4 * rollouts):
        steps = all_steps(batch, cpu)
        advantages = torch.randn(len(steps.actions), generator=torch.Generator().manual_seed(0))

        def ours(batch=batch, advantages=advantages) -> float:
            policy = copy.deepcopy(run.policy)
            return seconds(lambda: trpo_step(policy, all_steps(batch, cpu), advantages, hyper))

        def theirs(steps=steps, advantages=advantages) -> float:
            with warnings.catch_warnings(action="ignore"):
                return seconds(sb3_trpo(run.policy, steps, advantages, hyper).train)

        ours_s, theirs_s = side_by_side(ours, theirs, rounds=3)
        yield (
            f"TRPO update, {len(advantages):,} steps",
            f"{ours_s:.2f} s, {theirs_s / ours_s:.1f}× as fast as sb3-contrib ({theirs_s:.2f} s)",
        )
