"""From the options that were typed to a plan: through --config, the demonstrations and the recipes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from drive_imitate.config import TrainConfig
from drive_imitate.data import task
from drive_imitate.data.demonstrations import EpisodeSet, usable_stretches
from drive_imitate.driving.laps import DemonstratedLap, mostly_from_grid, read_lap, worth_imitating
from drive_imitate.driving.state import state_size
from drive_imitate.env_spec import EnvSpec
from drive_imitate.hyperparameters import HYPERPARAMETERS, Hyperparameters
from drive_imitate.recipes import ALGORITHMS, Case, departures, implied_by, recipe_for
from drive_imitate.runs.description import Sources
from drive_imitate.training.checks import require_possible, say_ignored
from drive_imitate.training.plan import Plan
from drive_imitate.training.settings_file import settings_for
from feature_cache.cache import resolution_for
from feature_cache.config import EncoderConfig
from feature_cache.devices import choose_device
from feature_cache.recipe import make_recipe
from recorder.console import count, say
from recorder.folder import find_episodes, newest_folder
from torcs_sim.env import MAX_STEPS
from torcs_sim.errors import DriveError, require_known

OPTIONS = "demos", "observe", "env", "start", "cache", "weights", "precision"
EXAMPLES = 5  # episodes, spread over all, which show whether laps can be placed


class Choice(NamedTuple):
    """As much of a plan as comes quickly."""

    config: TrainConfig  # with its file's options, and every hyperparameter
    chosen: dict[str, Any]
    episodes: task.Episodes
    spec: EnvSpec


def resolve(config: TrainConfig) -> Plan:
    is_resumed = config.resume
    config, chosen, episodes, spec = choose(config)
    hyper, paths = Hyperparameters(**{name: getattr(config, name) for name in HYPERPARAMETERS}), list(episodes)
    spec.road()  # a missing game or track should not wait for the features
    given = {name for name in config.given if name in ("weights", "precision", "cache", "observe")}
    say_ignored(hyper, spec, () if is_resumed else given | chosen.keys())
    if config.start and not spec.has_laps:
        raise DriveError(f"only laps of the stock game have a grid, and the task is {spec.kind}: leave --start out")

    laps = worth_imitating(_placed(episodes, spec)) if hyper.learn_on == "state" else None
    _require_enough(
        sum(bool(usable_stretches(each)) for each in episodes.values()) if laps is None else len(laps), hyper
    )
    episode_set = _as_observed(episodes, _as_driven(spec, laps or [], config.start), hyper)
    encoder = make_recipe(hyper.backbone, hyper.resolution, config) if spec.observe == "camera" else None
    cache = config.cache or EncoderConfig.cache
    sources = Sources(paths, (), cache) if laps else Sources.holding_out(paths, hyper.fewest_episodes, cache)

    options = {name: value for name, value in config.given.items() if name in OPTIONS}
    options |= {"env": spec.mode} if config.env else {}
    options |= {} if spec.observe == "state" else {"observe": spec.observe}
    options |= {"start": episode_set.spec.start} if spec.has_laps else {}
    machine = choose_device(config.device), config.workers, config.ray
    return Plan(hyper, options, chosen, episode_set, laps or [], encoder, sources, *machine)


def choose(config: TrainConfig) -> Choice:
    """What is typed comes first; then the file's choices, but for what a typed algorithm or preset decides."""
    stored, typed = settings_for(config), config.given
    merged = TrainConfig(**stored | typed)
    require_known("algo", merged.algo or ALGORITHMS[0], ALGORITHMS)
    demos = merged.demos or (newest_folder(),)
    episodes = task.read_without_strays(find_episodes(demos))
    spec = task.spec_of(episodes, merged.observe, merged.env)
    case = _case_of(episodes, spec)

    decided = implied_by({name: typed[name] for name in ("algo", "preset") if name in typed})
    own = _hyperparameters(stored)
    own = departures(case, own) if len(own) == len(HYPERPARAMETERS) else own  # so the rest follow what is typed
    hyper = recipe_for(case, {name: own[name] for name in own.keys() - decided} | _hyperparameters(typed))
    require_possible(hyper, case)
    chosen = {name: value for name, value in departures(case, asdict(hyper)).items() if name != "seed"}
    chosen |= {"observe": spec.observe} if spec.observe != task.observation(episodes, None, merged.env) else {}
    chosen |= {name: merged.given[name] for name in ("start", "precision") if name in typed}
    return Choice(replace(merged, demos=demos, config=None, **asdict(hyper)), chosen, episodes, spec)


def say_inputs(plan: Plan) -> None:
    episodes, demos = plan.episodes.episodes, plan.options["demos"]
    stretches = list(map(usable_stretches, episodes))
    used, recorded = sum(end - first for each in stretches for first, end in each), sum(e.steps for e in episodes)
    usable = count(sum(map(bool, stretches)), "episode")
    where = ", ".join(map(str, demos)) if len(demos) <= 3 else count(len(demos), "place")
    say(f"Training on {usable} from {where}, using {used:,} of their {recorded:,} steps")
    if plan.hyper.algo == "gaifo" and "algo" not in plan.chosen:
        say("The demonstrations have no actions, so the algorithm is gaifo, which learns from watching alone")
    if not plan.spec.can_drive and plan.hyper.algo != "bc":
        say("They name no TORCS track to drive on, so training stops after finding the styles and cloning them")
    say(f"The task is {plan.spec}\nThe plan is {plan}")


def _hyperparameters(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: options[name]
        for name in HYPERPARAMETERS
        if name in options and (name, options[name]) != ("resolution", "auto")
    }


def _case_of(episodes: task.Episodes, spec: EnvSpec) -> Case:
    paths = list(episodes)
    examples = {path: episodes[path] for path in paths[:: -(-len(paths) // EXAMPLES)] if episodes[path].sensors}
    may_be_placed = (
        examples and spec.has_laps and spec.dt_s == EnvSpec.dt_s and task.most_have(episodes, lambda each: each.sensors)
    )
    return Case(
        **{name: getattr(spec, name) for name in ("mode", "simulator", "observe", "traffic", "steps", "can_drive")},
        has_actions=task.most_have(episodes, lambda each: each.actions),
        has_aux=task.most_have(episodes, task.has_aux),
        is_placed=bool(may_be_placed) and any(_placed(examples, spec).values()),
        usual_resolution=resolution_for(EncoderConfig(), paths[0]),
    )


def _placed(episodes: task.Episodes, spec: EnvSpec) -> dict[Path, DemonstratedLap | None]:
    tracks, size = spec.roads(), state_size(spec.traffic)
    return {path: read_lap(path, each, usable_stretches(each), tracks, size) for path, each in episodes.items()}


def _as_driven(spec: EnvSpec, laps: Sequence[DemonstratedLap], start: str | None) -> EnvSpec:
    """A policy drives whole laps, and from the grid, if most of its demonstrations did."""
    spec = replace(spec, start=start or ("grid" if mostly_from_grid(laps) else "rolling"))
    return replace(spec, laps=1, steps=MAX_STEPS) if 2 * sum(bool(lap.time_s) for lap in laps) > len(laps) else spec


def _as_observed(episodes: task.Episodes, spec: EnvSpec, hyper: Hyperparameters) -> EpisodeSet:
    """A policy that has a teacher may observe what they do not hold."""
    is_video = spec.observe == "camera" and not (hyper.reads_actions or task.most_have(episodes, task.has_aux))
    if hyper.teacher or is_video:
        columns = task.student_columns(spec) if hyper.teacher else task.VIDEO_COLUMNS
    else:
        columns = task.shared_columns(episodes, spec, hyper.reads_actions)
    reads = not (hyper.teacher or is_video), hyper.reads_actions
    return EpisodeSet(list(episodes), list(episodes.values()), replace(spec, columns=columns), *reads)


def _require_enough(usable: int, hyper: Hyperparameters) -> None:
    if usable < hyper.fewest_episodes:
        options = f"--latent {hyper.latent}" + (f" --continuous {hyper.continuous}" if hyper.continuous else "")
        raise DriveError(
            f"{options} needs {count(hyper.fewest_episodes, 'episode')}, and only {usable} can be used "
            "(copies and the seconds before a crash cannot): record more, or ask for fewer codes"
        )
