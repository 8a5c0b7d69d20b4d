"""The command lines."""

from drive_imitate.config import DemoConfig, EvaluateConfig, ReplayConfig, TrainConfig
from recorder.cli import run


def train_driver() -> None:
    run({TrainConfig: "drive_imitate.train:train_driver"})


def replay_laps() -> None:
    run({ReplayConfig: "drive_imitate.replay:replay_laps"})


def main() -> None:
    run(
        {DemoConfig: "drive_imitate.showcase:demo", EvaluateConfig: "drive_imitate.evaluation:evaluate"},
        description="Learn to drive in TORCS by watching. The main job is record-demos, extract-features, "
        "train-driver and replay-laps.",
    )
