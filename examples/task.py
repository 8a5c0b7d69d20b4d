"""A task of your own, with a script that demonstrates it: changing to the left or the right lane of a straight."""

from pathlib import Path

import numpy as np

import drive_imitate as di
from torcs_sim import autopilot


class LaneChange(di.Task):
    default_track, default_traffic, default_episodes, default_steps = "street-1", 0, 10, 40
    styles = ("left", "right")

    def starts(self, rng, car, traffic):
        return [di.Start(car, along_m=rng.uniform(2020, 2400), offset_m=rng.uniform(-1, 1), speed_mps=20)]

    def style(self, path):
        return "left" if path[-1].offset_m > 0 else "right"


def lane_changer(env, style, rng):
    race, line_m = env.race, rng.uniform(3, 4) * (1 if style == "left" else -1)

    def act(observation):
        steer = autopilot.steer_to_line(race.track, race.cars[0], race.specs[0], line_m)
        return np.array([steer, *autopilot.pedals_for(race.cars[0], 20)])

    return act


di.add_task("lane-change", LaneChange)
di.add_driver("lane-changer", lane_changer)

demos = Path("demos/lane-change")
di.record_demos(di.RecordConfig("lane-change", "lane-changer", seed=0, out=demos))
run = di.train_driver(di.TrainConfig((demos,), observe="sensors", algo="bc"))
di.evaluate(di.EvaluateConfig(run.folder, episodes=3))
