"""Reading a video: the road's outline in each picture, and from the places that they show, the car's speed."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.interpolate import make_smoothing_spline
from scipy.ndimage import gaussian_filter1d, median_filter
from torch import Tensor, nn

from drive_imitate.learning.experience import Learner
from drive_imitate.learning.policy import Policy
from drive_imitate.learning.summary import Summary
from drive_imitate.learning.trajectory import Rollout, Steps, Trajectory
from torcs_sim.outline import ANGLE, DRIFT, HASTE, OFFSET, SIZE, SPEED, moved
from torcs_sim.race import STEP_S

COMPONENTS, WIDTH, UPDATES = 256, 256, 1000
SPACING_M, BLUR_M, REACH_M = 8.0, 8.0, 30.0  # of landmarks; of a picture's label; of those that a guess averages
STIFFNESS, OUTLIER_M, REFITS = 0.7, 3.0, 4  # of the curve of distance against time
MOST_MPS, USUAL_STEPS = 90.0, 21
POSE_WEIGHT, SMOOTHING_STEPS = 8.0, 1.5
FEWEST_PICTURES = 5  # for such a curve


class Surveyor:
    """A network learns from the policy's drives to tell a picture's outline and its nearest landmark."""

    def __init__(self, video_sample: Steps, scales: Policy) -> None:
        self._summary = Summary.of(video_sample, scales, COMPONENTS)
        self._gain = video_sample.features.new_tensor(self._summary.prominence()).sqrt()
        self._seen: list[tuple[Tensor, ...]] = []

    def read(self, videos: Sequence[Trajectory], new_drives: Sequence[Rollout]) -> list[np.ndarray]:
        """The outline at each of the videos' pictures, by these drives and all that it was given before."""
        for drive in new_drives:
            rows = self._rows(drive)
            places_m = rows.new_tensor(drive.places_m)
            self._seen.append((rows, places_m, *torch.gradient(places_m, dim=0), rows.new_tensor(drive.outlines)))
        self._fit()
        return list(map(self._read, videos))

    def _fit(self) -> None:
        rows, places_m, moves_m, outlines = map(torch.cat, zip(*self._seen, strict=True))
        cells, cell_of = (places_m / SPACING_M).round().unique(dim=0, return_inverse=True)

        def mean_by_cell(values: Tensor) -> Tensor:
            return torch.zeros_like(cells).index_add_(0, cell_of, values) / cell_of.bincount()[:, None]

        self._landmarks_m, self._headings = mean_by_cell(places_m), mean_by_cell(moves_m)
        self._spread, self._mean = torch.std_mean(outlines, 0)
        standard = (outlines - self._mean) / (self._spread + 1e-6)
        weights = torch.ones_like(self._mean)
        weights[[OFFSET, ANGLE]], weights[[SPEED, DRIFT, HASTE]] = POSE_WEIGHT, 0
        hidden = nn.Linear(rows.shape[1], WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
        self._network = nn.Sequential(*hidden, nn.Linear(WIDTH, SIZE + len(cells)))
        learner = _Learner(self._network, rows.device)

        def loss_of_a_batch() -> Tensor:
            drawn = torch.randint(len(rows), (learner.batch,))
            nearness = -((torch.cdist(places_m[drawn], self._landmarks_m) / BLUR_M) ** 2) / 2
            told, logits = self._network(rows[drawn]).tensor_split([SIZE], 1)
            errors = nn.functional.huber_loss(told, standard[drawn], reduction="none")
            return (weights * errors).mean() * 8 + nn.functional.cross_entropy(
                logits, nearness.clamp(min=-30).softmax(1)
            )

        learner.minimise(loss_of_a_batch, UPDATES)

    @torch.no_grad()
    def _read(self, video: Trajectory) -> np.ndarray:
        told, logits = self._network(self._rows(video)).tensor_split([SIZE], 1)
        outlines = gaussian_filter1d((self._mean + self._spread * told).cpu().numpy(), SMOOTHING_STEPS, axis=0)
        return moved(outlines, outlines[:, OFFSET], outlines[:, ANGLE], self._speeds_mps(logits.softmax(1)))

    def _speeds_mps(self, beliefs: Tensor) -> np.ndarray:
        beliefs *= torch.cdist(self._landmarks_m[beliefs.argmax(1)], self._landmarks_m) < REACH_M
        confidence = beliefs.sum(1)
        beliefs /= confidence[:, None]
        places_m, headings = beliefs @ self._landmarks_m, beliefs @ self._headings
        moves_m = places_m.diff(dim=0)
        gains_m = (moves_m * nn.functional.normalize(headings[1:] + headings[:-1])).sum(1).cpu().numpy()
        is_leap = (moves_m.norm(dim=1) > REACH_M).cpu().numpy()  # one of the two places was mistaken
        gains_m[is_leap] = median_filter(gains_m.clip(0, MOST_MPS * STEP_S), USUAL_STEPS)[is_leap]
        return _slopes(np.append(0, gains_m.cumsum()), confidence.cpu().numpy()).clip(0, MOST_MPS)

    def _rows(self, episode: Trajectory) -> Tensor:
        return self._summary(episode) * self._gain


class _Learner(Learner):
    name = "surveyor"

    def _make_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), 2e-3, weight_decay=0.05, fused=True)


def _slopes(distances_m: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Of a smooth curve through them, which takes little notice of those far from it."""
    times_s, weights = STEP_S * np.arange(len(distances_m)), confidence
    if len(times_s) < FEWEST_PICTURES:
        return np.gradient(distances_m, STEP_S)
    for _ in range(REFITS):
        curve = make_smoothing_spline(times_s, distances_m, weights, STIFFNESS)
        weights = confidence / (1 + ((curve(times_s) - distances_m) / OUTLIER_M) ** 2)
    return curve(times_s, 1)
