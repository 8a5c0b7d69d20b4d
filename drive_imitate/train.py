"""train-driver."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from drive_imitate.config import TrainConfig
from drive_imitate.course import Course
from drive_imitate.demonstrations import Demonstrations, sha256_of, usable_stretches
from drive_imitate.driving.rewards import ADDED_REWARDS
from drive_imitate.journal import Journal
from drive_imitate.learning.start import Start, discover_and_clone
from drive_imitate.models.critic import CRITICS
from drive_imitate.models.policy import Policy
from drive_imitate.report import REPORT
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.run import DESCRIPTION, RUNS, Run, Sources, is_finished, require_unused
from drive_imitate.settling import settle
from drive_imitate.task_settings import interface_for, require_possible_coach, tuning_for
from drive_imitate.training.finishing import require_a_lap
from drive_imitate.training.laps import train_on_laps
from feature_cache.cache import FeatureCache
from feature_cache.recipe import BACKBONES, choose_device
from recorder.console import count, say
from recorder.files import require_writable
from recorder.folder import find_episodes, newest_folder
from torcs_sim.errors import DriveError, require_known


def train_driver(config: TrainConfig, after_cloning: Callable[[Policy], None] | None = None) -> Run:
    """Learn a policy, and return the run that holds it. `after_cloning` may alter the clone before it drives."""
    config = settle(config)
    is_new = not _has_finished(config)
    run = _train(config, after_cloning)
    if is_new:
        say(f"Wrote {run.folder}, with the policy of iteration {run.provenance['kept_iteration']}, and its {REPORT}")
        if run.scenario.has_laps:
            require_a_lap(run, config)
    following = "drive-imitate evaluate" if run.scenario.observe == "state" else "replay-laps"
    folder = f" {run.folder}" if config.out else ""
    say(f"Next: {following if run.scenario.can_drive else 'drive-imitate label'}{folder}")
    return run


def train(config: TrainConfig) -> Run:
    """As `train_driver`, for one of many runs, which need not be able to lap."""
    return _train(settle(config), None)


def _has_finished(config: TrainConfig) -> bool:
    return bool(config.resume and config.out and is_finished(config.out))


def _train(config: TrainConfig, after_cloning: Callable[[Policy], None] | None) -> Run:
    if _has_finished(config):
        say(f"{config.out} has finished already")
        return Run.open(config.out)
    run = (train_on_laps if config.preset == "laps" else _train_on_observations)(
        _read_demonstrations(config), config, after_cloning
    )
    run.say_unused_codes()
    return run


def _train_on_observations(
    demonstrations: Demonstrations, config: TrainConfig, after_cloning: Callable[[Policy], None] | None
) -> Run:
    demonstrations = replace(demonstrations, scenario=replace(demonstrations.scenario, start=config.start or "rolling"))
    scenario, paths = demonstrations.scenario, demonstrations.paths
    say(f"The task is {scenario}")
    road = scenario.road()  # a missing game or track should not wait for the features
    cache = FeatureCache.of(config, paths[0]) if scenario.observe == "camera" else None
    recipe, tuning = cache.recipe if cache else None, tuning_for(scenario, config)
    held_out = Sources.of(paths, config.cache).held_out

    with contextlib.ExitStack() as stack, torch.random.fork_rng(devices=[]):
        fleet = stack.enter_context(Fleet(scenario, recipe, config.workers, config.ray))
        torch.manual_seed(config.seed)
        motion = bool(cache) and demonstrations.with_vectors and not config.reads_actions
        episodes = list(demonstrations.trajectories(cache, config.networks == "paper", motion))
        stretches = [
            (path, whole.stretch(*stretch))
            for path, whole, episode in zip(paths, episodes, demonstrations.episodes, strict=True)
            for stretch in usable_stretches(episode)
        ]
        untaught = {index for index, (path, _) in enumerate(stretches) if path in held_out}
        interface, device = interface_for(scenario, config), choose_device(config.device)
        start = discover_and_clone([each for _, each in stretches], untaught, interface, config, tuning, device)
        _say_styles(start, config)
        if after_cloning:
            after_cloning(start.policy)

        def label() -> list[np.ndarray]:
            return [start.policy.codes.of(each.style, each.numbers) for each in map(start.labeller, episodes)]

        journal = stack.enter_context(
            contextlib.closing(Journal(config, demonstrations, start.policy, label, recipe, road, start.labeller))
        )
        if config.algo != "bc" and scenario.can_drive:
            stack.enter_context(contextlib.closing(Course(start, config, tuning, fleet, journal))).run(interface)
        fleet.close()  # the report films in games of its own
        return journal.finish()


def require_known_parts(config: TrainConfig) -> None:
    """Users may add their own, so the settings themselves cannot check these names."""
    require_known("backbone", config.backbone, BACKBONES)
    require_known("critic", config.critic, CRITICS)
    for name in config.rewards:
        require_known("reward", name, ADDED_REWARDS)


def _read_demonstrations(config: TrainConfig) -> Demonstrations:
    require_known_parts(config)
    if config.out and not config.resume:
        require_unused(config.out)
    sources = config.demos or [newest_folder()]
    demonstrations = Demonstrations.read(
        find_episodes(sources), config.observe, config.env, config.reads_actions, config.has_teacher
    )
    if config.resume and config.out and (config.out / DESCRIPTION).exists():
        if sha256_of(demonstrations.paths) != Run.open(config.out).provenance["demonstrations"]["sha256"]:
            raise DriveError(f"{config.out} began with other demonstrations: name those, or begin a new run")
        say(f"Resuming {config.out}")
    scenario, stretches = demonstrations.scenario, [usable_stretches(episode) for episode in demonstrations.episodes]
    if (usable := sum(map(bool, stretches))) < config.fewest_episodes:
        options = f"--latent {config.latent}" + (f" --continuous {config.continuous}" if config.continuous else "")
        raise DriveError(
            f"{options} needs {count(config.fewest_episodes, 'episode')}, and only {usable} can be used "
            "(the 2 s before a crash cannot): record more, or ask for fewer codes"
        )
    if config.networks == "paper" and scenario.observe != "camera":
        raise DriveError("the paper's networks need the camera: add --networks small")
    if not (scenario.can_drive or config.reads_actions):
        raise DriveError(f"{config.algo} learns by driving: import the demonstrations again with a --track to drive on")
    if not demonstrations.with_vectors and scenario.simulator != "torcs":
        raise DriveError(
            f"pictures alone are learnt from only in TORCS itself, not {scenario.simulator}: keep their aux"
        )
    if config.start and not scenario.has_laps:
        raise DriveError(f"only laps of the stock game have a grid, and the task is {scenario.kind}: leave --start out")
    if config.distil_steps and not config.has_teacher:
        raise DriveError(
            "only laps with sensors are learnt through a teacher, and this run has none: leave --distil-steps out"
        )
    require_possible_coach(scenario, config)
    require_writable(config.out or RUNS)
    used = sum(end - first for episode in stretches for first, end in episode)
    recorded = sum(episode.steps for episode in demonstrations.episodes)
    where = ", ".join(map(str, sources)) if len(sources) <= 3 else count(len(sources), "place")
    say(f"Training on {count(usable, 'episode')} from {where}, using {used:,} of their {recorded:,} steps")
    if not scenario.can_drive and config.algo != "bc":
        say("They name no TORCS track to drive on, so training stops after finding the styles and cloning them")
    return demonstrations


def _say_styles(start: Start, config: TrainConfig) -> None:
    styles = start.policy.codes.discrete
    if config.latent == "auto":
        say("The demonstrations show only one style" if styles == 1 else f"The demonstrations show {styles} styles")
    if styles > 1 and config.discovery:
        sizes = np.sum([each.code[:styles] for each in start.demonstrations], 0).astype(int)
        say(f"Sorted the demonstrations into styles: {', '.join(f'code {k} has {n}' for k, n in enumerate(sizes))}")
