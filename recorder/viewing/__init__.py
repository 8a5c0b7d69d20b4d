"""Showing a drive to a person, in a window or a video, and letting one take the wheel."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
