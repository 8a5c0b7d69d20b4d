"""Giving demonstrations their codes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drive_imitate.driving.laps import read_lap
from drive_imitate.driving.state import SIZE
from drive_imitate.models.labeller import Labels
from drive_imitate.runs.run import Run
from recorder.episode_file import read_episode
from torcs_sim.errors import DriveError


def label_laps(run: Run, paths: Sequence[Path]) -> dict[Path, Labels]:
    """By the style that is nearest in line and pace: at each step's own place, and over the whole episode."""
    assert run.styles
    tracks, labels = run.spec.roads(), {}
    for path in paths:
        episode = read_episode(path, ("sensors",))
        if not (lap := read_lap(path, episode, [(0, episode.steps)], tracks, SIZE)):
            raise DriveError(f"{path} is no lap of {' or '.join(run.spec.tracks)} with sensors: leave it out")
        style = int(run.styles.distances(run.styles.profile(lap.pieces or [lap.states], lap.is_launched)).argmin())
        steps = run.styles.nearest_by_step(lap.states[:-1])
        labels[path] = Labels(steps, style, np.zeros((len(steps), 0)), np.zeros(0))
    return labels
