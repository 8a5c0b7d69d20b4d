"""The InfoGAIL authors' demo.npz: `imgs`, `auxs` and `actions`, with one episode after another."""

import contextlib
import itertools
import math
import statistics
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from recorder.config import ImportConfig
from recorder.episode import Episode, Table
from recorder.importing.log import Maker, Notes, Place
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, MAX_STEPS, ROAD_CAMERA
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S

# An array's header is Python source, so NumPy's complaints about one are a parser's.
DAMAGE = OSError, RuntimeError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, tokenize.TokenError
NAME = "the InfoGAIL authors' demonstrations"
ROW_SHAPES = {"imgs": ROAD_CAMERA.shape, "auxs": (len(AUX_UNITS),), "actions": (len(ACTION_UNITS),)}
AUTHORS_FRAMES = {"turn": 80, "pass": 100}  # in each of their episodes
SCALE, MAX_ROWS = 200, 10**7


class _Array(NamedTuple):
    """One that is read a few rows at a time, since the pictures take gigabytes."""

    file: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype

    def take(self, rows: int) -> np.ndarray:
        content = self.file.read(rows * math.prod(self.shape[1:]) * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(rows, *self.shape[1:])


def recognises(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".npz"


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    with _refusing_damage(path), zipfile.ZipFile(path) as archive:
        arrays = _open(archive, path)
        if len({array.shape[0] for array in arrays}) > 1:
            raise DriveError(f"{path}: its imgs, auxs and actions differ in length: make it again")
        if not 1 < (rows := arrays[0].shape[0]) <= MAX_ROWS:
            raise DriveError(f"{path} has {rows:,} rows: name a file with 2 to {MAX_ROWS:,}")
        auxs, actions = (array.take(rows).astype(np.float32) for array in arrays[1:])
    if len(bad := np.flatnonzero(~np.isfinite(np.hstack([auxs, actions])).all(1))):
        raise DriveError(f"{path}, row {bad[0]}: some numbers are not finite: mend them")
    edges = [*_first_rows(path, auxs, actions, config), rows]
    frames = statistics.mode(lengths := np.diff(edges).tolist())
    if max(lengths) > MAX_STEPS + 1:
        raise DriveError(f"{path} has a drive of over {MAX_STEPS:,} steps: cut it up with --steps")
    notes.converted("aux went back to our order, with velocity in m/s and damage in points; the frames are unchanged")
    notes.converted("Missing: sensors, positions, and what followed each episode's last action, which is left off")
    notes.converted(f"Its episodes have {' to '.join(map(str, sorted({min(lengths), max(lengths)})))} frames")
    mode = "pass" if frames == AUTHORS_FRAMES["pass"] else "turn"
    place = Place.of(config, "infogail", notes, in_torcs=True, mode=mode)

    def makers() -> Iterator[Maker]:
        with _refusing_damage(path), zipfile.ZipFile(path) as archive:
            pictures = _open(archive, path)[0]
            for first, end in itertools.pairwise(edges):
                if len(images := pictures.take(end - first)) > 1:
                    yield partial(_episode, images, auxs[first:end], actions[first:end], place, len(images) >= frames)
                else:
                    notes.omissions.append(f"{path}, row {first}: one frame is too few for an episode")

    return makers()


def _first_rows(path: Path, auxs: np.ndarray, actions: np.ndarray, config: ImportConfig) -> Sequence[int]:
    """An episode begins where the past actions in `auxs` do not follow from the row before."""
    follows = np.isclose(auxs[1:, 4:], np.hstack([auxs[:-1, 7:], actions[:-1]]), atol=1e-4).all(1)
    seams, rows = (np.flatnonzero(~follows) + 1).tolist(), len(auxs)
    shows_seams = follows.mean() > 0.5 and np.ptp(actions, axis=0).any()
    if config.steps:
        if shows_seams and (within := [row for row in seams if row % config.steps]):
            raise DriveError(f"{path} begins a new drive at row {within[0]}, inside an episode: leave --steps out")
        return range(0, rows, config.steps)
    if shows_seams:  # two drives may meet on the same actions by chance, which their common length then gives away
        frames = math.gcd(rows, *seams)
        is_common = frames in np.diff([0, *seams, rows]) and frames >= min(AUTHORS_FRAMES.values()) / 2
        return range(0, rows, frames) if is_common else [0, *seams]
    fitting = [each for mode, each in AUTHORS_FRAMES.items() if config.mode in (mode, None) and not rows % each]
    if len(fitting) != 1:
        raise DriveError(f"{path} does not show where its episodes end: give their number of frames with --steps")
    return range(0, rows, fitting[0])


def _episode(images: np.ndarray, auxs: np.ndarray, actions: np.ndarray, place: Place, whole: bool) -> list[Episode]:
    damage, velocity_kmh, before_last, last = np.split(auxs, [1, 4, 7], 1)
    aux = np.hstack([velocity_kmh * SCALE / 3.6, last, before_last, damage * SCALE])
    distance_m = np.hstack([0, np.cumsum(aux[:-1, 0])]) * STEP_S
    episode = Episode(
        place.mode,
        STEP_S,
        "imported",
        "finished" if whole else "stopped",
        terminated=False,
        setup=place.setup,
        frames=images,
        aux=Table(aux, AUX_UNITS),
        actions=Table(actions[:-1].clip([-1, 0, 0], 1), ACTION_UNITS),
        telemetry={"speed_mps": aux[:, 0], "distance_m": distance_m},
    )
    return [episode]


def _open(archive: zipfile.ZipFile, path: Path) -> list[_Array]:
    arrays = {}
    for name in archive.namelist():
        file = archive.open(name)
        first_version = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = header(file)
        if dtype.hasobject:
            raise DriveError(f"{path}: its {name} holds pickled objects, which could run code: save plain arrays")
        arrays[name.removesuffix(".npy")] = None if by_columns else _Array(file, shape, dtype)
    for name, row_shape in ROW_SHAPES.items():
        if not (array := arrays.get(name)) or array.shape[1:] != row_shape or array.dtype.kind not in "uif":
            raise DriveError(f"{path} lacks {name}, numbers in rows of shape {row_shape}: name an InfoGAIL demo.npz")
    images, auxs, actions = (array for name in ROW_SHAPES if (array := arrays[name]))
    if images.dtype != np.uint8:
        raise DriveError(
            f"{path}: its imgs are {images.dtype}, so their scale is unknown: save them as uint8, 0 to 255"
        )
    return [images, auxs, actions]


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise DriveError(f"{path} is damaged, or no .npz ({error}): fetch it again") from None
