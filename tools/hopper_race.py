"""Wall time to a score of 0.9 on Hopper from 10 demonstrations: our GAIL against the `imitation` library's.

    python -m venv peer && peer/bin/pip install imitation imageio "mujoco<3.2"
    python -m tools.hopper_race peer/bin/python

Both are timed from the start of the process. The peer's scoring is not counted, and it is stopped at twice our time.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from drive_imitate import EvaluateConfig, evaluate, read_episode
from tools.watching import HOPPER_STARTS, SEEDS, hopper_demos, hopper_scale

TARGET = 0.9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="a Python that has `imitation`")
    peer, demos, (low, high) = parser.parse_args().peer, hopper_demos(10), hopper_scale()
    needed = low + TARGET * (high - low)
    with tempfile.TemporaryDirectory() as folder:
        episodes = list(map(read_episode, demos))
        np.savez(tables := Path(folder, "demos.npz"), *(t.values for e in episodes for t in (e.state, e.actions)))
        for seed in map(str, range(SEEDS)):
            # One iteration, since `train-driver` keeps the best policy, and its cloned start may do already.
            options = ["--algo", "gail", "--env-steps", "1000", "--seed", seed, "--out", run := Path(folder, seed)]
            began_s = time.perf_counter()
            subprocess.run([Path(sys.executable).with_name("train-driver"), *demos, *options], check=True)
            ours_s = time.perf_counter() - began_s
            (report,) = evaluate(EvaluateConfig(run, episodes=HOPPER_STARTS))
            print(f"seed {seed}: ours has a return of {report.reward:.0f} ({needed:.0f} needed) after {ours_s:.1f} s")
            for start in ("scratch", "clone"):
                words = Path(__file__).with_name("hopper_peer.py"), tables, seed, start, str(needed), str(2 * ours_s)
                subprocess.run([peer, *words], check=True)


if __name__ == "__main__":
    main()
