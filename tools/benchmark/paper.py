"""A few iterations of `--preset paper` at full size. Cloning is cut short, so this shows only its cost."""

import contextlib
import resource
import tempfile
import time
from pathlib import Path
from unittest import mock

from drive_imitate import ExtractConfig, TrainConfig, extract_features, train_driver
from drive_imitate.algorithms.infogail import InfoGail
from recorder.console import say
from recorder.folder import episodes_in
from tools.benchmark.timing import Rows, seconds
from tools.experiment import scripted_demos

EPISODES, ITERATIONS = 2, 3


def measure() -> Rows:
    demos, iterate, rows = tuple(episodes_in(scripted_demos("pass"))[:EPISODES]), InfoGail.iterate, []

    def timed(trainer: InfoGail, *arguments):
        began_s = time.perf_counter()
        rollouts, values = iterate(trainer, *arguments)
        took = f"{time.perf_counter() - began_s:.0f} s for {sum(map(len, rollouts))} steps, KL {values['kl']:.4f}"
        rows.append((f"iteration {len(rows) + 1}", took))
        say(": ".join(rows[-1]))
        if len(rows) == ITERATIONS:
            raise KeyboardInterrupt
        return rollouts, values

    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "features")
        features = ExtractConfig(demos, backbone="resnet50", resolution="full", cache=cache)
        yield f"features of {EPISODES} episodes", f"{seconds(lambda: extract_features(features)):.0f} s"
        with (
            mock.patch.object(InfoGail, "iterate", timed),
            contextlib.suppress(KeyboardInterrupt),
        ):
            train_driver(TrainConfig(demos, preset="paper", cloning_updates=1, cache=cache, out=Path(folder, "run")))
    yield from rows
    yield "memory, without the games", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
