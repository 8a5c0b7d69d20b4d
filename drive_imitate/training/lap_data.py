"""The first stage on laps: place the demonstrations on their tracks, and find their styles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from drive_imitate.config import TrainConfig
from drive_imitate.demonstrations import Demonstrations, usable_stretches
from drive_imitate.driving.laps import DemonstratedLap, read_lap
from drive_imitate.driving.starts import DemonstratedStarts
from drive_imitate.driving.state import SPEED, state_size
from drive_imitate.driving.styles import LapStyles, find_styles
from drive_imitate.driving.view import StateView
from drive_imitate.models.codes import CodeSpace
from feature_cache.recipe import choose_device
from recorder.console import count, say
from recorder.episode_file import read_episode
from torcs_sim.errors import DriveError

NAMED = 6  # of the episodes that are left out for one reason


@dataclass(frozen=True)
class LapData:
    view: StateView
    laps: list[DemonstratedLap]
    codes: list[np.ndarray]  # of each lap
    space: CodeSpace
    styles: LapStyles
    starts: DemonstratedStarts
    device: torch.device

    @property
    def mean_mps(self) -> float:
        return float(np.mean([lap.states[:, SPEED].mean() for lap in self.laps]))


def discover(demonstrations: Demonstrations, config: TrainConfig) -> LapData:
    """It says what it left out, and what it found."""
    scenario = demonstrations.scenario
    tracks, size = scenario.roads(), state_size(scenario.traffic)
    read = {
        path: read_lap(path, read_episode(path, ("sensors",)), usable_stretches(episode), tracks, size)
        for path, episode in zip(demonstrations.paths, demonstrations.episodes, strict=True)
    }
    laps = _worth_imitating(read)
    if len(laps) < config.fewest_episodes:
        raise DriveError(
            f"--latent {config.latent} needs {count(config.fewest_episodes, 'episode')}, and only {len(laps)} can be "
            "used: record more, or ask for fewer codes"
        )
    styles, found = find_styles(laps, np.array([track.length_m for track in tracks]), config.latent, config.seed)
    view = StateView(tracks, styles)
    _say_of([lap.path for lap, style in zip(laps, found, strict=True) if style is None], "Leaving out", "like no style")
    kept = [(lap, style) for lap, style in zip(laps, found, strict=True) if style is not None]
    sizes = np.bincount([style for _, style in kept], minlength=len(styles.profiles))
    space = CodeSpace(sizes / sizes.sum() if config.latent else np.zeros(0))
    _say_styles(styles, sizes, config)
    states = [
        np.concatenate([np.zeros((0, size)), *(piece for lap, own in kept if own == style for piece in lap.pieces)])
        for style in range(len(sizes))
    ]
    starts = DemonstratedStarts(states, view, scenario.car or "")
    codes = [space.of(style, np.zeros(0)) for _, style in kept]
    return LapData(
        view, [lap for lap, _ in kept], codes, space, styles, starts, torch.device(choose_device(config.device))
    )


def _worth_imitating(read: dict[Path, DemonstratedLap | None]) -> list[DemonstratedLap]:
    _say_of([path for path, lap in read.items() if not lap], "Leaving out", "whose sensors do not show the place")
    placed = list(filter(None, read.values()))
    _say_of([lap.path for lap in placed if not lap.stretches], "Leaving out", "with no clean driving")
    alike: dict[tuple[int, ...], list[DemonstratedLap]] = {}  # by length, or comparing all would take too long
    laps, copies = [], []
    for lap in filter(lambda lap: lap.stretches, placed):
        if any(map(lap.repeats, earlier := alike.setdefault(lap.states.shape, []))):
            copies.append(lap.path)
        else:
            earlier.append(lap)
            laps.append(lap)
    _say_of(copies, "Leaving out", "already seen in another file")
    spoilt = [lap.path for lap in laps if lap.has_incident]
    _say_of(spoilt, "Leaving out the seconds around a spin, a crash, a stop or a trip off the road in", "")
    return laps


def _say_of(paths: Sequence[Path], doing: str, which: str) -> None:
    if paths:
        names = ", ".join(path.name for path in paths[:NAMED]) + ", ..." * (len(paths) > NAMED)
        say(" ".join(filter(None, [doing, count(len(paths), "episode"), which])) + f": {names}")


def _say_styles(styles: LapStyles, sizes: np.ndarray, config: TrainConfig) -> None:
    if config.latent == "auto":
        say(f"The demonstrations show {count(len(sizes), 'style') if len(sizes) > 1 else 'only one style'}")
    for style, (size, (least_s, median_s, most_s)) in enumerate(zip(sizes, styles.lap_times_s, strict=True)):
        name = f"Code {style}" if config.latent else "The driving"
        times = f", with laps of {median_s:.1f} s ({least_s:.1f} to {most_s:.1f})" if median_s > 0 else ""
        say(f"{name} has {count(size, 'episode')}{times}" if size else f"{name} is empty, so it will not be trained")
