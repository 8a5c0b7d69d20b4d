"""Judging a policy on laps by a fixed rule, since the critic's opinion moves. It sees no labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drive_imitate.describing import Telemetry
from drive_imitate.driving.styles import LapStyles
from drive_imitate.models.codes import style_of
from drive_imitate.rollouts.collector import Stint

PATIENCE = 4  # validations
TOLERANCE = 0.5  # less than one failed lap costs. A later policy is safer in ways that so few laps cannot show
FINISHING_WEIGHT = 8.0
PACE_WEIGHT = 20.0  # so 5% of the lap time counts as much as lying a usual lap's distance from the style
UNFINISHED_SHARE = 0.5  # of the credit for the part of a lap that was driven


class Validation(NamedTuple):
    score: float
    words: str
    paths: Sequence[tuple[np.ndarray, Telemetry]]  # each with its code


def judge(stints: Sequence[Stint], styles: LapStyles, is_racing: bool) -> Validation:
    """A lap counts for finishing; and for keeping to its style or, if it `is_racing`, for speed."""
    scores, times_s = [], dict[int, list[float]]()
    for stint in stints:
        style, profile = style_of(stint.code), styles.profile([stint.states])
        times_s.setdefault(style, []).extend([stint.lap_time_s] if stint.lap_time_s else [])
        if not stint.lap_time_s:
            scores.append(FINISHING_WEIGHT * (UNFINISHED_SHARE * stint.rewards.sum() / styles.lengths_m.max() - 1))
            continue
        haste, distance = np.nan_to_num(
            [styles.pace_shares(profile)[style] - 1, styles.distances(profile)[style]], posinf=0
        )
        likeness = PACE_WEIGHT * haste if is_racing else -PACE_WEIGHT * abs(haste) - distance
        scores.append(max(likeness, -FINISHING_WEIGHT * UNFINISHED_SHARE))
    words = f"{sum(map(len, times_s.values()))} of {len(stints)} validation laps finished"
    if any(times_s.values()):
        words += f", in {', '.join(f'{np.median(each):.1f}' if each else '-' for _, each in sorted(times_s.items()))} s"
    return Validation(float(np.mean(scores)), words, [(stint.code, stint.telemetry) for stint in stints])
