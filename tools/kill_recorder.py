"""Kill the recorder's window with SIGKILL, again and again, and check that nothing kept is ever lost or damaged.

Two recorders share the folder. Half of the kills come at a random time, and half while a file is being written.
"""

import argparse
import contextlib
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recorder.episode_file import read_episode
from recorder.files import PARTIAL
from recorder.folder import episodes_in
from tools.virtual_screen import Screen, virtual_screen

STEPS, LATEST_KILL_S = 5, 8.0


def record_until_killed(folder: Path, screen: Screen, number: int) -> set[str]:
    """Return the episodes that the recorder said it had kept."""
    command = [Path(sys.executable).with_name("record-demos"), "--mode", "pass", "--steps", str(STEPS), "--out", folder]
    environment, rng = {**os.environ, "DISPLAY": screen.display}, random.Random(number)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as recorder:
        if number % 2:
            screen.press("Return", when="Ready")
            deadline = time.monotonic() + 60
            while not writing(recorder.pid) and time.monotonic() < deadline:
                time.sleep(0.0005)
            time.sleep(rng.uniform(0, 0.002))
        else:
            deadline = time.monotonic() + rng.uniform(0, LATEST_KILL_S)
            with contextlib.suppress(TimeoutError):
                screen.wait_for("Ready", deadline - time.monotonic())
                screen.press("Return", when="Ready")
            time.sleep(max(0.0, deadline - time.monotonic()))
        assert recorder.poll() is None, recorder.communicate()[1]
        recorder.kill()
        return set(re.findall(r"Kept (\S+\.h5)", recorder.communicate()[1]))


def writing(pid: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return any(link.readlink().name == PARTIAL for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kills = parser.parse_args().kills
    seen: dict[Path, bytes] = {}
    checking = threading.Lock()

    def kill_and_check(numbers: range) -> int:
        half_written = 0
        with virtual_screen() as screen:
            for number in numbers:
                announced = record_until_killed(folder, screen, number)
                half_written += (folder / PARTIAL).exists()
                with checking:
                    present = episodes_in(folder)
                    assert announced <= {path.name for path in present}, "a kept episode is gone"
                    assert all(path.read_bytes() == content for path, content in seen.items()), "an episode changed"
                    assert all(read_episode(path).steps == STEPS for path in present if path not in seen)
                    seen.update({path: path.read_bytes() for path in present if path not in seen})
        return half_written

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(2) as recorders:
        folder = Path(temporary)
        half_written = sum(recorders.map(kill_and_check, [range(kills // 2), range(kills // 2, kills)]))
    print(f"{kills} kills, {half_written} with a half-written file present: all {len(seen)} kept episodes are whole")


if __name__ == "__main__":
    main()
