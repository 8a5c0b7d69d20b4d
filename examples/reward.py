"""A reward term of your own: a penalty for jerky steering."""

from pathlib import Path

import numpy as np

import drive_imitate as di


def smoothness(rollout):
    """It may read `actions`, `vectors`, `features`, `rewards` (the metres gained) and `outcome`."""
    steering = rollout.actions[:, 0]
    return -10 * np.abs(np.diff(steering, prepend=steering[0]))


di.add_reward("smoothness", smoothness)

demos = Path("demos/turn")
di.record_demos(di.RecordConfig("turn", "scripted", episodes=2, steps=20, seed=0, out=demos))
run = di.train_driver(
    di.TrainConfig((demos,), observe="sensors", rewards=("smoothness",), env_steps=400, batch_steps=200)
)
print((run.folder / "metrics.csv").read_text())
