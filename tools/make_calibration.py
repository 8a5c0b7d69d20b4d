"""Draw the pictures on which int8 features are calibrated: feature_cache/calibration.jpg."""

import cv2
import numpy as np

from feature_cache.recipe import CALIBRATION
from torcs_sim.env import TorcsEnv

TRACKS = ("aalborg", "alpine-2", "corkscrew", "dirt-4", "e-track-4", "eroad", "forza", "michigan")
PICTURES_PER_TRACK = 4


def main() -> None:
    frames = []
    for track in TRACKS:
        with TorcsEnv("pass", track) as overtaking, TorcsEnv("lap", track) as lapping:
            frames.append(overtaking.reset(seed=0)[0]["frame"])
            frames += [lapping.reset(seed=seed)[0]["frame"] for seed in range(PICTURES_PER_TRACK - 1)]
    cv2.imwrite(str(CALIBRATION), cv2.cvtColor(np.vstack(frames), cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])


if __name__ == "__main__":
    main()
