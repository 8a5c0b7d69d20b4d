"""Codes as people type and read them: STYLE, STYLE:NUMBERS, or in a run without styles, NUMBERS."""

import contextlib

import numpy as np

from drive_imitate.models.codes import CodeSpace
from recorder.console import count
from torcs_sim.errors import DriveError


def parse_code(text: str, space: CodeSpace) -> np.ndarray:
    """STYLE is a style's number, or a weight for each. The continuous NUMBERS are 0 if left out."""
    if not space.size:
        raise DriveError("this run was trained without codes (--latent 0): leave --code out")
    style, colon, graded = text.partition(":") if space.discrete else ("", ":", text)
    with contextlib.suppress(ValueError):
        numbers = np.array(graded.split(",") if colon else [0] * space.continuous, np.float32)
        if len(numbers) == space.continuous and (abs(numbers) <= 1).all():
            if not space.discrete or style.strip() in map(str, range(space.discrete)):
                return space.of(int(style or 0), numbers)
            weights = np.array(style.split(","), np.float32)
            if len(weights) == space.discrete and (weights >= 0).all() and abs(weights.sum() - 1) < 0.02:
                return np.hstack([weights, numbers])
    parts = []
    if space.discrete:
        parts.append(f"a number from 0 to {space.discrete - 1}, or {count(space.discrete, 'weight')} that add up to 1")
    if space.continuous:
        parts.append(f"{count(space.continuous, 'number')} from -1 to 1")
    raise DriveError(f"--code {text} does not fit this run: give {'; then a colon and '.join(parts)}")


def describe_code(code: np.ndarray, space: CodeSpace) -> str:
    """As `parse_code` reads it."""
    if not space.size:
        return "no code"
    weights, numbers = np.split(code, [space.discrete])
    parts = [weights.argmax()] if (weights == 1).any() else weights, numbers
    return "code " + ":".join(",".join(f"{value:.3g}" for value in part) for part in parts if len(part))
