"""train-driver."""

import contextlib
import itertools
import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np
import torch

from drive_imitate.config import TrainConfig
from drive_imitate.demonstrations import Demonstrations, usable_stretches
from drive_imitate.learning.critic import CRITICS
from drive_imitate.learning.infogail import InfoGail, spread_codes
from drive_imitate.learning.policy import Interface, Policy
from drive_imitate.learning.selection import Judge
from drive_imitate.learning.start import Start, discover_and_clone
from drive_imitate.learning.trajectory import Rollout
from drive_imitate.metrics import Metrics
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.run import RUNS, Run, new_run_folder, require_unused
from drive_imitate.scenario import VECTOR_COLUMNS
from feature_cache.cache import FeatureCache
from feature_cache.recipe import choose_device
from recorder.console import count, say
from recorder.files import require_writable, write_whole
from recorder.folder import find_episodes, newest_folder
from recorder.seeds import Purpose
from torcs_sim.env import PAST_ACTION_UNITS
from torcs_sim.errors import DriveError, require_known

EXPLORATION = (0.03, 0.12, 0.02)  # the accelerator acts slowly, so only large changes show in the reward
VALIDATE_EVERY = 5  # iterations
VALIDATION_EPISODES = 8
MIN_BATCH_EPISODES = 2
LIBRARIES = ("drive-imitate", "torch", "torchvision", "onnxruntime", "numpy", "scikit-learn", "gymnasium")


def train_driver(config: TrainConfig, after_cloning: Callable[[Policy], None] | None = None) -> Run:
    """Learn a policy, and return the run that holds it. `after_cloning` may alter the clone before it drives."""
    demonstrations = _read_demonstrations(config)
    scenario, device = demonstrations.scenario, choose_device(config.device)
    with scenario.make_env("sensors") as env:  # a missing game or track should not wait for the features
        hidden = [index for index, name in enumerate(scenario.columns) if name in PAST_ACTION_UNITS]
        interface = Interface(env.action_space, EXPLORATION, [] if config.past_actions else hidden)
    cache = FeatureCache(config) if config.observe == "camera" else None
    recipe = cache.recipe if cache else None

    with Fleet(scenario, recipe, config.workers, config.ray) as fleet, torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        start = discover_and_clone(demonstrations.trajectories(cache), interface, config, device)
        _report_styles(start, config)
        if after_cloning:
            after_cloning(start.policy)

        folder = new_run_folder(config.out, scenario.mode)
        write_whole(folder / "config.json", json.dumps(asdict(config), indent=2, default=str).encode())
        provenance = {
            "libraries": {name: version(name) for name in LIBRARIES},
            "demonstrations": {"episodes": len(demonstrations.paths), "sha256": demonstrations.sha256()},
            "kept_iteration": 0,
        }
        encoder = recipe.describe() if recipe else None
        run = Run(folder, start.policy, scenario, encoder, demonstrations.median_distance_m(), provenance)
        run.save()
        if config.algo == "infogail":
            with contextlib.closing(Metrics(folder)) as metrics:
                _refine(run, start, fleet, metrics, config)

    run = Run.open(folder)
    say(f"Wrote {folder}, with the policy of iteration {run.provenance['kept_iteration']}")
    say(f"Next: replay-laps{f' {folder}' if config.out else ''}")
    return run


def _read_demonstrations(config: TrainConfig) -> Demonstrations:
    require_known("algorithm", config.algo, ("infogail", "bc"))
    require_known("critic", config.critic, CRITICS)
    require_known("kind of observation", config.observe, VECTOR_COLUMNS)
    if config.out:
        require_unused(config.out)
    sources = config.demos or [newest_folder()]
    demonstrations = Demonstrations.read(find_episodes(sources), config.observe)
    stretches = [usable_stretches(episode) for episode in demonstrations.episodes]
    usable, needed = sum(map(bool, stretches)), max(1, config.latent)
    if usable < needed:
        raise DriveError(
            f"--latent {config.latent} needs {count(needed, 'episode')}, and only {usable} can be used "
            "(the 2 s before a crash cannot): record more, or lower --latent"
        )
    require_writable(config.out or RUNS)
    used = sum(end - first for episode in stretches for first, end in episode)
    recorded = sum(episode.steps for episode in demonstrations.episodes)
    where = ", ".join(map(str, sources)) if len(sources) <= 3 else count(len(sources), "place")
    say(f"Training on {count(usable, 'episode')} from {where}, using {used:,} of their {recorded:,} steps")
    say(f"The task is {demonstrations.scenario}")
    return demonstrations


def _report_styles(start: Start, config: TrainConfig) -> None:
    if config.latent and config.discovery:
        sizes = np.sum([each.code for each in start.demonstrations], 0).astype(int)
        shares = (f"code {code} has {size}" if size else f"code {code} is unused" for code, size in enumerate(sizes))
        say(f"Sorted the demonstrations into styles: {', '.join(shares)}")


def _refine(run: Run, start: Start, fleet: Fleet, metrics: Metrics, config: TrainConfig) -> None:
    """Improve the clone by driving, saving the policy whenever it validates better than all before it."""
    policy, steps = start.policy, run.scenario.steps
    trainer, judge = InfoGail(start, config), Judge(start, config, steps)
    episodes = max(MIN_BATCH_EPISODES, round(config.batch_steps / steps))
    used = (policy.prior > 0).cpu().numpy().astype(float)
    validation_codes = spread_codes(used, max(min(episodes, VALIDATION_EPISODES), int(used.sum())), 0.5)
    best_score = -math.inf

    def drive(codes: np.ndarray, purpose: Purpose, iteration: int) -> list[Rollout]:
        return [result.rollout for result in fleet.drive(policy, codes, purpose, config.seed, iteration)]

    for iteration in itertools.count():
        values = trainer.iterate(lambda codes: drive(codes, Purpose.TRAINING, iteration), episodes) if iteration else {}  # noqa: B023
        last = trainer.driven_steps >= config.env_steps
        if last or iteration % VALIDATE_EVERY == 0:
            values["validation_score"] = score = judge(drive(validation_codes, Purpose.VALIDATION, 0))
            if score > best_score:
                best_score = score
                replace(run, provenance={**run.provenance, "kept_iteration": iteration}).save()
        metrics.add(iteration, {"env_steps": trainer.driven_steps, **values})
        say(f"Iteration {iteration}, {trainer.driven_steps:,} of {config.env_steps:,} steps: {_progress(values)}")
        if last:
            return


def _progress(values: dict[str, float]) -> str:
    phrases = {"distance_m": "{:.0f} m", "finished": "{:.0%} finished", "validation_score": "validation score {:.2f}"}
    return ", ".join(phrase.format(values[name]) for name, phrase in phrases.items() if name in values)
