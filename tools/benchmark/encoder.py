"""Features of one frame on one core, against the same cut of torchvision's ResNet in eager fp32."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from drive_imitate.rollouts.driver import on_one_core
from feature_cache.config import MachineConfig
from feature_cache.encoder import load_encoder
from feature_cache.recipe import make_recipe
from feature_cache.resnet import FrozenResNet
from feature_cache.views import resize
from tools.benchmark.timing import Rows, on_cores, seconds, side_by_side
from tools.make_calibration import TRACKS
from torcs_sim.env import TorcsEnv

UNSEEN_TRACKS = ("brondehach", "street-1", "g-track-1", "wheel-1", "e-track-3")


def _frame_s(encode: Callable, frames: list[np.ndarray]) -> float:
    return seconds(lambda: [encode(frame) for frame in frames]) / len(frames)


@torch.inference_mode()
def _eager(resnet: FrozenResNet, resolution: str, frame: np.ndarray) -> np.ndarray:
    return resnet(torch.from_numpy(resize(frame, resolution)[None])).numpy()[0]


def _centred_cosine(exact: Callable, encode: Callable, frames: list[np.ndarray]) -> float:
    first, second = (torch.tensor(np.float32([each(frame).ravel() for frame in frames])) for each in (exact, encode))
    return torch.cosine_similarity(first - first.mean(0), second - first.mean(0)).mean().item()


def measure() -> Rows:
    assert not set(UNSEEN_TRACKS) & set(TRACKS)
    by_track = []
    for track in UNSEEN_TRACKS:
        with TorcsEnv("lap", track) as env:
            by_track.append([env.reset(seed=seed)[0]["frame"] for seed in range(12)])
    for resolution in ("half", "full"):
        for precision in ("fp32", "int8"):
            recipe = make_recipe("resnet18", resolution, MachineConfig(device="cpu", precision=precision))
            encoders = load_encoder(recipe), partial(_eager, FrozenResNet(recipe), resolution)
            with on_cores(1), on_one_core():
                ours_s, eager_s = side_by_side(*(partial(_frame_s, each, by_track[0]) for each in encoders))
            cosine = min(_centred_cosine(encoders[1], encoders[0], frames) for frames in by_track)
            yield (
                f"features, {resolution} resolution, {precision}",
                f"{ours_s * 1e3:.1f} ms, {eager_s / ours_s:.2f}× as fast as eager ({eager_s * 1e3:.1f} ms); "
                f"centred cosine {cosine:.3f} on the worst track",
            )
