"""Feed our readers damaged copies of good input, under a memory cap. Run as `python -m tools.fuzz`.

Each must accept its input or refuse it with a `DriveError`, and soon.
"""

import argparse
import json
import random
import resource
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

import drive_imitate as di
from drive_imitate.runs.run import Run
from drive_imitate.training.settings_file import read_settings
from recorder.folder import task_of
from recorder.mp4 import Mp4
from torcs_sim.scr import messages

FIXTURES = Path(__file__).parents[1] / "tests/fixtures/v1"
PATIENCE_S, MEMORY_CAP_BYTES = 10, 8 * 1024**3
NASTY = b"nan", b"-1", b"1e999", b"9" * 30, b"null", b"[]", b"\0", b"\xff\xff\xff\x7f", b"\n", b","


def damaged(content: bytes, rng: random.Random) -> bytes:
    """Cut short, or with a few bytes overwritten or replaced. Headers come first, so the beginning gets more."""
    for _ in range(rng.randint(1, 3)):
        at, nasty = int(len(content) * rng.random() ** rng.choice((1, 4))), rng.choice([*NASTY, rng.randbytes(1)])
        rest = rng.choices([b"", content[at + len(nasty) :], content[at + rng.randint(0, 8) :]], (1, 6, 3))[0]
        content = content[:at] + nasty + rest
    return content


def targets(folder: Path) -> dict[str, tuple[Path, Callable[[], object]]]:
    """Each good file, and what reads it."""
    episode, run = Path(shutil.copy(next(FIXTURES.rglob("*.h5")), folder)), folder / "run"
    shutil.copytree(FIXTURES / "run", run)
    good, video = di.read_episode(episode), Mp4(200, 110, 10)
    for frame in [*good.frames[:4]] * 3:
        video.add(frame)
    (folder / "a.mp4").write_bytes(video.finish())
    rows = [f"{0.1 * row:.1f},0.1,0.5,0,{50 + row},0.2\n" for row in range(30)]
    (folder / "a.csv").write_text("".join(["curLapTime,steer,accel,brake,speedX,trackPos\n", *rows]))
    np.savez(
        folder / "a.npz", imgs=np.zeros((6, 110, 200, 3), np.uint8), auxs=np.zeros((6, 10)), actions=np.zeros((6, 3))
    )
    (folder / "action").write_bytes(b"(accel 0.5)(brake 0)(gear 1)(steer -0.1)(clutch 0)(focus 0)(meta 0)")
    (folder / "settings.json").write_text(json.dumps({"latent": 2, "algo": "bc", "replay": False, "max_kl": 0.1}))

    def importing(name: str, **settings) -> tuple[Path, Callable[[], object]]:
        def read() -> None:
            with tempfile.TemporaryDirectory() as out:
                di.import_demos(di.ImportConfig(folder / name, Path(out), workers=1, **settings))

        return folder / name, read

    return {
        "episode": (episode, lambda: task_of(di.read_episode(episode))),
        "run.json": (run / "run.json", lambda: str(Run.open(run).spec)),
        "policy": (run / "policy.safetensors", lambda: Run.open(run)),
        "settings": (folder / "settings.json", lambda: read_settings(folder / "settings.json")),
        "video": importing("a.mp4"),
        "SCR log": importing("a.csv"),
        "npz": importing("a.npz", steps=3),
        "datagram": (
            folder / "action",
            lambda: messages.Action.of(messages.parse((folder / "action").read_bytes())),
        ),
    }


def fuzz(trials: int, seed: int = 0) -> dict[str, Counter]:
    outcomes: dict[str, Counter] = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (path, read) in targets(Path(folder)).items():
            good, outcomes[name] = path.read_bytes(), Counter()
            read()
            for trial in range(trials):
                path.write_bytes(damaged(good, random.Random(f"{seed} {name} {trial}")))
                began_s = time.monotonic()
                try:
                    read()
                    outcomes[name]["accepted"] += 1
                except di.DriveError:
                    outcomes[name]["refused"] += 1
                except Exception as error:
                    outcomes[name][f"trial {trial}: {error!r}"] += 1
                outcomes[name]["slow"] += time.monotonic() - began_s > PATIENCE_S
            path.write_bytes(good)
    return {name: +each for name, each in outcomes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each reader")
    parser.add_argument("--seed", type=int, default=0)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    outcomes = fuzz(**vars(parser.parse_args()))
    for name, each in outcomes.items():
        print(name, dict(each))
    raise SystemExit(any(each.keys() - {"accepted", "refused"} for each in outcomes.values()))


if __name__ == "__main__":
    main()
