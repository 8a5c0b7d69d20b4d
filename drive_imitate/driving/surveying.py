"""Reading a video: the road's outline in each picture, and from the places that they show, the car's speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import gaussian_filter1d, median_filter
from torch import Tensor
from torch.nn import functional

from drive_imitate.data.steps import Steps
from drive_imitate.data.trajectory import Rollout, Trajectory
from drive_imitate.models.learner import Learner, adamw, small_network
from drive_imitate.models.policy import Policy
from drive_imitate.models.summary import Summary
from torcs_sim.outline import ANGLE, DRIFT, HASTE, OFFSET, SIZE, SPEED, moved
from torcs_sim.race import STEP_S

COMPONENTS, WIDTH, BATCH, LEARNING_RATE = 256, 256, 256, 2e-3
OUTLINE_WEIGHT, POSE_WEIGHT = 8.0, 8.0  # of the outline beside the landmark; of the offset and angle within it
SPACING_M, BLUR_M, REACH_M = 8.0, 8.0, 30.0  # of landmarks; of a picture's label; of those that a guess averages
SMOOTHING_STEPS = 1.5  # of the outline
STIFFNESS, OUTLIER_M, REFITS = 0.7, 3.0, 4  # of the curve of distance against time
FEWEST_PICTURES, LEAST_CONFIDENCE = 5, 1e-4  # for such a curve
MOST_MPS, USUAL_STEPS = 90.0, 21


class _Sightings(NamedTuple):
    """A row for each picture of the policy's own."""

    summaries: Tensor
    outlines: Tensor
    places_m: Tensor
    moves_m: Tensor
    went_on: Tensor  # 1 if the drive went beyond reach of there


class Surveyor:
    """A network learns from the policy's drives to tell a picture's outline and its nearest landmark."""

    def __init__(self, video_sample: Steps, scales: Policy, updates: int) -> None:
        self._summary, self._updates = Summary.of(video_sample, scales, COMPONENTS), updates
        self._gain = video_sample.features.new_tensor(self._summary.prominence()).sqrt()
        self._sightings: list[_Sightings] = []

    def read(self, videos: Sequence[Trajectory], new_drives: Sequence[Rollout]) -> list[np.ndarray]:
        """The outline at each of the videos' pictures, by these drives and all that it was given before."""
        self._sightings += map(self._sighted, new_drives)
        seen = _Sightings(*map(torch.cat, zip(*self._sightings, strict=True)))
        self._set_landmarks(seen)
        self._fit(seen)
        return list(map(self._read, videos))

    def _sighted(self, drive: Rollout) -> _Sightings:
        outlines, places_m = map(self._gain.new_tensor, (drive.states, drive.places_m))
        (moves_m,) = torch.gradient(places_m, dim=0)
        covered_m = moves_m.norm(dim=1, keepdim=True).cumsum(0)
        went_on = (covered_m[-1] - covered_m > REACH_M).float()
        return _Sightings(self._summary(drive) * self._gain, outlines, places_m, moves_m, went_on)

    def _set_landmarks(self, seen: _Sightings) -> None:
        cells, cell_of = (seen.places_m / SPACING_M).round().unique(dim=0, return_inverse=True)
        self._landmarks_m, self._headings, went_on = (
            each.new_zeros(len(cells), each.shape[1]).index_add_(0, cell_of, each) / cell_of.bincount()[:, None]
            for each in (seen.places_m, seen.moves_m, seen.went_on)
        )
        self._passed = went_on[:, 0].sign()

    def _fit(self, seen: _Sightings) -> None:
        self._spread, self._mean = torch.std_mean(seen.outlines, 0)
        standard, weights = (seen.outlines - self._mean) / (self._spread + 1e-6), torch.ones_like(self._mean)
        weights[[OFFSET, ANGLE]], weights[[SPEED, DRIFT, HASTE]] = POSE_WEIGHT, 0  # no one picture shows a speed
        self._network = small_network(len(self._gain), SIZE + len(self._landmarks_m), WIDTH).to(standard.device)
        learner = Learner("surveyor", self._network, adamw(self._network, LEARNING_RATE, weight_decay=0.05))

        def loss_of_a_batch() -> Tensor:
            drawn = torch.randint(len(standard), (BATCH,))
            nearness = -((torch.cdist(seen.places_m[drawn], self._landmarks_m) / BLUR_M) ** 2) / 2
            told, logits = self._network(seen.summaries[drawn]).tensor_split([SIZE], 1)
            errors = weights * functional.huber_loss(told, standard[drawn], reduction="none")
            labels = nearness.clamp(min=-30).softmax(1)  # or most would be subnormal numbers, which are slow
            return OUTLINE_WEIGHT * errors.mean() + functional.cross_entropy(logits, labels)

        learner.minimise(loss_of_a_batch, self._updates)

    @torch.no_grad()
    def _read(self, video: Trajectory) -> np.ndarray:
        told, logits = self._network(self._summary(video) * self._gain).tensor_split([SIZE], 1)
        outlines = gaussian_filter1d((self._mean + self._spread * told).cpu().numpy(), SMOOTHING_STEPS, axis=0)
        return moved(outlines, outlines[:, OFFSET], outlines[:, ANGLE], self._speeds_mps(logits.softmax(1)))

    def _speeds_mps(self, beliefs: Tensor) -> np.ndarray:
        beliefs *= torch.cdist(self._landmarks_m[beliefs.argmax(1)], self._landmarks_m) < REACH_M
        # Where the video goes further than the policy has, it would seem to stop at the last landmarks.
        confidence = (beliefs @ self._passed).clamp(min=LEAST_CONFIDENCE)
        beliefs /= beliefs.sum(1, keepdim=True)
        moves_m, headings = (beliefs @ self._landmarks_m).diff(dim=0), beliefs @ self._headings
        gains_m = (moves_m * functional.normalize(headings[1:] + headings[:-1])).sum(1).cpu().numpy()
        is_leap = (moves_m.norm(dim=1) > REACH_M).cpu().numpy()  # one of the two places was mistaken
        gains_m[is_leap] = median_filter(gains_m.clip(0, MOST_MPS * STEP_S), USUAL_STEPS)[is_leap]
        return _slopes(np.cumulative_sum(gains_m, include_initial=True), confidence.cpu().numpy()).clip(0, MOST_MPS)


def _slopes(distances_m: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Of a smooth curve through them, which takes little notice of those far from it."""
    times_s, weights = STEP_S * np.arange(len(distances_m)), confidence
    if len(times_s) < FEWEST_PICTURES:
        return np.gradient(distances_m, STEP_S)
    for _ in range(REFITS):
        curve = make_smoothing_spline(times_s, distances_m, weights, STIFFNESS)
        weights = confidence / (1 + ((curve(times_s) - distances_m) / OUTLIER_M) ** 2)
    return curve(times_s, 1)
