"""Which task a set of demonstrations shows. The majority decides, so that no one episode can."""

import json
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from drive_imitate.data.demonstrations import read_tables
from drive_imitate.env_spec import PLACE, VECTOR_COLUMNS, EnvSpec
from recorder.console import count, say, say_of
from recorder.episode import Episode
from recorder.episode_file import naming
from recorder.folder import common_task, env_arguments, task_of
from torcs_sim import any_env
from torcs_sim.env import MAX_STEPS, PAST_ACTION_UNITS
from torcs_sim.errors import DriveError

GOAL_PATIENCE = 3  # how many times as long as the demonstrator a policy may take to reach a goal
STRAY_SHARE = 1 / 4  # of the episodes of a folder's commonest track; another with no more is there by mistake
VIDEO_COLUMNS = ("velocity_x",)  # what a policy that learns from video gets beside the picture

Episodes = Mapping[Path, Episode]


def most_have(episodes: Episodes, test: Callable[[Episode], object]) -> bool:
    return 2 * sum(bool(test(each)) for each in episodes.values()) >= len(episodes)


def has_aux(episode: Episode) -> bool:
    return bool(episode.aux and episode.aux.units)


def read_without_strays(paths: Sequence[Path]) -> Episodes:
    """Beside a demonstrator's driving, a policy's own would only teach it its faults."""
    episodes = {path: read_tables(path) for path in paths}
    common_task(episodes, "train on")
    taught = {path: each for path, each in episodes.items() if not each.is_policy_alone} or episodes
    if left_out := len(episodes) - len(taught):
        say(f"Leaving out {count(left_out, 'episode')} that a policy drove without correction")
    places = {path: (path.parent, task_of(each).track) for path, each in taught.items()}
    sizes = Counter(places.values())
    most = {folder: size for (folder, _), size in reversed(sizes.most_common())}
    strays = [path for path, place in places.items() if sizes[place] <= STRAY_SHARE * most[path.parent]]
    say_of(strays, "Leaving out", "of another track than the rest of the folder (to use them, give them their own)")
    return {path: each for path, each in taught.items() if path not in strays}


def spec_of(episodes: Episodes, observe: str | None, env: str | None) -> EnvSpec:
    """With no columns yet."""
    task, first = common_task(episodes, "train on"), next(iter(episodes.values()))
    finished = [each.steps for each in episodes.values() if each.outcome == "finished"]
    tracks = {task_of(each).track for each in episodes.values()}
    spec = EnvSpec(
        **task._asdict(),
        steps=statistics.mode(finished) if finished else max(each.steps for each in episodes.values()),
        observe=observation(episodes, observe, env),
        columns=(),
        angles_deg=statistics.mode(tuple(each.angles_deg) for each in episodes.values()),
        more_tracks=tuple(sorted(track for track in tracks if track and track != task.track)),
    )
    if spec.observe != "state" or (task.mode == "circles" and not env):
        return spec
    ends_at_goal = not most_have(episodes, lambda each: not each.terminated)
    return replace(
        spec,
        mode=(mode := any_env.register(env) if env else task.mode),
        simulator=any_env.SIMULATOR,
        steps=min(MAX_STEPS, GOAL_PATIENCE * spec.steps) if ends_at_goal else spec.steps,
        own_actions=tuple(first.actions.units) if first.actions else (),
        ends_at_goal=ends_at_goal,
        arguments=json.dumps(env_arguments(first) if mode == task.mode else {}),
    )


def shared_columns(episodes: Episodes, spec: EnvSpec, with_actions: bool) -> tuple[str, ...]:
    """Of those that a policy could read, the ones that every episode holds. An imported log may hold only some."""
    held = []
    for path, episode in episodes.items():
        with naming(path):
            episode.select(spec.table, ())
        held.append(getattr(episode, spec.table).units)
    usual: Sequence[str] = VECTOR_COLUMNS[spec.observe] if spec.has_paths else list(held[0])
    wanted = [name for name in usual if with_actions or name not in PAST_ACTION_UNITS]
    if not (columns := tuple(name for name in wanted if all(name in each for each in held))):
        raise DriveError(
            f"the episodes share no column of {spec.table} to drive by: train on one kind of log at a time"
        )
    if partial := [name for name in wanted if name not in columns and any(name in each for each in held)]:
        say(f"Doing without what only some of the episodes have: {', '.join(partial)}")
    return columns


def student_columns(spec: EnvSpec) -> tuple[str, ...]:
    """All that the game has to tell, whatever the demonstrations hold. On a single track, that includes the place:
    range finders cannot tell one straight from another, and read nothing on a kerb."""
    if spec.observe == "camera":
        return VECTOR_COLUMNS["camera"]
    unwanted = "z", "damage", *["opponents"] * (not spec.traffic)
    columns = tuple(name for name in VECTOR_COLUMNS["sensors"] if not name.startswith(unwanted))
    return columns if spec.more_tracks else (*columns, PLACE)


def observation(episodes: Episodes, wanted: str | None, env: str | None) -> str:
    has_states, has_sensors = (most_have(episodes, test) for test in (lambda e: e.state, lambda e: e.sensors))
    if env and not has_states:
        raise DriveError(f"the demonstrations hold no states of {env}: leave --env out, or name some that do")
    if wanted == "sensors" and not has_sensors:
        raise DriveError(
            f"{next(path for path in episodes if not episodes[path].sensors)} has no sensors: leave --observe out"
        )
    return (
        "state"
        if has_states
        else wanted or ("sensors" if has_sensors and not most_have(episodes, has_aux) else "camera")
    )
