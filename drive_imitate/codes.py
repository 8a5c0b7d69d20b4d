"""Codes as people type and read them."""

import contextlib

import numpy as np

from torcs_sim.errors import DriveError


def parse_code(text: str, size: int) -> np.ndarray:
    """A code's number, or a weight for each code."""
    if not size:
        raise DriveError("this run was trained without codes (--latent 0): leave --code out")
    if text.strip() in map(str, range(size)):
        return np.eye(size, dtype=np.float32)[int(text)]
    with contextlib.suppress(ValueError):
        blend = np.array(text.split(","), np.float32)
        if len(blend) == size and (blend >= 0).all() and abs(blend.sum() - 1) < 0.02:
            return blend
    raise DriveError(
        f"--code {text} does not fit this run: give a number from 0 to {size - 1}, or {size} weights that add up to 1"
    )


def describe_code(code: np.ndarray) -> str:
    if not len(code):
        return "no code"
    return f"code {code.argmax() if code.max() == 1 else ','.join(f'{weight:g}' for weight in code)}"
