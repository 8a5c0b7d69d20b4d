"""A real X server without a monitor, and a keyboard for it. Tests and benchmarks of the window use it."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterator


class Screen:
    def __init__(self, display: str) -> None:
        self.display = display

    def xdotool(self, *arguments: object) -> str:
        command, environment = ["xdotool", *map(str, arguments)], {**os.environ, "DISPLAY": self.display}
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True, timeout=90).stdout

    def wait_for(self, title: str, seconds: float = 40) -> str:
        """The id of the window whose title matches, once there is one."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.CalledProcessError):
                window = self.xdotool("search", "--onlyvisible", "--class", ".").split()[0]
                if re.search(title, self.xdotool("getwindowname", window)):  # `search --name` cannot read SDL's titles
                    return window
            time.sleep(0.03)
        raise TimeoutError(f"no window is called {title!r}")

    def unfocus(self) -> None:
        self.xdotool("windowfocus", self.xdotool("search", "--maxdepth", 0, "--name", "").split()[0])

    def press(self, key: str, when: str) -> None:
        """Wait for a title, and then give that window the keyboard and press a key."""
        self.xdotool("windowfocus", "--sync", self.wait_for(when), "key", key)


@contextlib.contextmanager
def virtual_screen() -> Iterator[Screen]:
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield Screen(f":{int(server.stdout.readline())}")
        finally:
            server.terminate()
