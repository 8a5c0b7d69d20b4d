"""Why imitation needs a code, on three circles. It takes under a minute, and needs no TORCS."""

from pathlib import Path

import drive_imitate as di

demos = Path("demos/circles")
di.record_demos(di.RecordConfig("circles", "scripted", episodes=30, seed=0, out=demos))

# With one policy for all three circles, cloning can only drive their average. With a code, it finds each.
for codes in (0, 3):
    run = di.train_driver(di.TrainConfig((demos,), algo="bc", latent=codes))
    di.evaluate(di.EvaluateConfig(run.folder, episodes=5, plot=Path(f"circles-{codes}-codes.png")))
