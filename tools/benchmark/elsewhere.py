"""Every command, and the policy from Python, on a track and a car that nothing was tuned on."""

import tempfile
from pathlib import Path

import gymnasium

import drive_imitate as di
from tools.benchmark.timing import Rows, run_command, seconds

SIZES = 4, 40  # episodes of 100 steps
PLACE = {"track": "wheel-2", "car": "car5-trb1"}
COMMANDS = (
    "record-demos --mode lap --driver keys --steps 100 --episodes {episodes} --track {track} --car {car}",
    "drive-imitate inspect",
    "drive-imitate edit merged --merge demos/lap",
    "extract-features",
    "train-driver --env-steps {steps} --out run",
    "drive-imitate evaluate run --episodes {half}",
    "drive-imitate label run",
    "replay-laps run --steps 50 --episodes {quarter} --video laps.mp4",
    "drive-imitate export run",
    "drive-imitate export demos/lap",
    "drive-imitate import laps.mp4 --out filmed",
)


def measure() -> Rows:
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for command in COMMANDS:
            (small_s, _), (large_s, memory_gb) = (
                run_command(
                    command.format(episodes=n, steps=100_000 + 2_500 * n, half=n // 2, quarter=n // 4, **PLACE),
                    Path(folder),
                )
                for n, folder in zip(SIZES, (small, large), strict=True)
            )
            yield command.split(" --")[0], f"{small_s:.1f} s and {large_s:.1f} s; {memory_gb:.1f} GB"
        pilot = di.load(Path(small, "run"))
        with gymnasium.make("Torcs/Lap-v0", **PLACE) as env:
            seen = env.reset(seed=0)[0]
        yield "predict", f"{seconds(lambda: [pilot.predict(seen) for _ in range(1000)]):.2f} ms"
