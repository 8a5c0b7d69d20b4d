"""Stop each command that writes, by each signal, at random moments. Run as `python -m tools.kill_commands`.

Nothing of it may stay running or in shared memory, and running it again must give what an unstopped one gives.
"""

import argparse
import contextlib
import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import drive_imitate as di
from recorder.folder import episodes_in
from recorder.mp4 import Mp4

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGKILL
COMMANDS = {  # and the files that each must end with
    "extract-features demos": "features/*/*.npy",
    "train-driver demos --observe sensors --env-steps 900 --batch-steps 150 --out run --resume": "run/p*.safetensors",
    "drive-imitate import drive.mp4 --steps 5 --out imported": "imported/*.h5",
    "drive-imitate edit merged --merge demos": "merged/*.h5",
}
MARK = "DRIVE_IMITATE_TRIAL"  # in the environment of all that a trial starts


def prepare(folder: Path) -> None:
    di.record_demos(di.RecordConfig("turn", "scripted", 8, steps=30, seed=0, out=folder / "demos"))
    video = Mp4(200, 110, 10)
    for path in episodes_in(folder / "demos"):
        for frame in di.read_episode(path).frames:
            video.add(frame)
    (folder / "drive.mp4").write_bytes(video.finish())


def trials(clean: Path, words: str, signals: list[signal.Signals], rng: random.Random) -> int:
    """Return how many of the signals came before the command had finished."""
    program, *arguments = words.split()
    command, shared, stopped = [Path(sys.executable).with_name(program), *arguments], set(Path("/dev/shm").iterdir()), 0
    with _copy_of(clean) as folder:
        began_s = time.monotonic()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        whole_s, wanted = time.monotonic() - began_s, _hashes(folder, COMMANDS[words])
    assert wanted
    for each in signals:
        with _copy_of(clean) as folder:
            marked = {**os.environ, MARK: str(folder)}
            with subprocess.Popen(command, cwd=folder, env=marked, stderr=subprocess.DEVNULL) as process:
                time.sleep(rng.uniform(0.4, 1) * whole_s)  # the first part is all imports
                process.send_signal(each)
            stopped += process.returncode != 0
            _await_nothing_marked(folder)
            assert set(Path("/dev/shm").iterdir()) <= shared
            again = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert again.returncode == 0, again.stderr
            assert _hashes(folder, COMMANDS[words]) == wanted, (words, each)
    return stopped


@contextlib.contextmanager
def _copy_of(clean: Path):
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copytree(clean, Path(folder, "with spaces and é")))


def _hashes(folder: Path, pattern: str) -> list[str]:
    return sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob(pattern))


def _await_nothing_marked(folder: Path) -> None:
    def is_marked(process: Path) -> bool:
        with contextlib.suppress(OSError):
            return os.fsencode(f"{MARK}={folder}") in (process / "environ").read_bytes()
        return False

    deadline_s = time.monotonic() + 10
    while any(map(is_marked, Path("/proc").glob("[0-9]*"))):
        assert time.monotonic() < deadline_s, "a process was left behind"
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="of all three signals, for each command")
    signals = list(SIGNALS) * parser.parse_args().rounds
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, as would its children
    with tempfile.TemporaryDirectory() as clean:
        prepare(Path(clean))
        for words in COMMANDS:
            stopped = trials(Path(clean), words, signals, random.Random(0))
            print(f"{words}: {stopped} of {len(signals)} signals stopped it, and every run ended the same", flush=True)


if __name__ == "__main__":
    main()
