"""Episodes as HDF5, format version 1. docs/formats.md describes it."""

import contextlib
import hashlib
import io
import math
import struct
from collections.abc import Collection, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import deflate
import h5py
import numpy as np

from recorder.checksums import SEAL_BYTES, DamageError, Seal, read_seal, sealed, verify
from recorder.episode import TABLES, Episode, Table
from recorder.interrupts import interrupts_deferred
from torcs_sim.env import MAX_STEPS, ROAD_CAMERA
from torcs_sim.errors import DriveError

FORMAT, VERSION = "drive-imitate-episode", 1
PARTS = ("frames", *TABLES, "corrected", "rewards", "telemetry")
ATTRIBUTES = "mode", "dt_s", "driver", "outcome", "terminated", "style", "setup"
MAX_COLUMNS = 1024
MAX_FILE_BYTES = 2 * 1024**3
GZIP_LEVEL = 1
SUPERBLOCK = struct.Struct("<40xQ")  # in version 0, which we write: where HDF5's own bytes end


@interrupts_deferred()
def to_bytes(episode: Episode) -> bytes:
    """The frames come last, and then the checksums, which HDF5 cuts off if someone edits the file on purpose."""
    buffer = io.BytesIO()
    # Compressing here, not in h5py, lets other threads go on driving. libdeflate is twice as fast as zlib, and
    # unlike the still faster ISA-L, it always gives the same bytes.
    pictures = () if episode.frames is None else episode.frames
    chunks = [deflate.zlib_compress(frame.tobytes(), GZIP_LEVEL) for frame in pictures]
    with h5py.File(buffer, "w") as file:
        file.attrs.update(format=FORMAT, version=VERSION, written_by=f"drive-imitate {version('drive-imitate')}")
        for name in ATTRIBUTES:
            if (value := getattr(episode, name)) is not None:
                file.attrs[name] = value
        for name in TABLES:
            if table := getattr(episode, name):
                dataset = file.create_dataset(name, data=table.values, dtype=np.float32)
                dataset.attrs.update(columns=list(table.units), units=list(table.units.values()))
        if episode.sensors:
            file["sensors"].attrs["angles_deg"] = np.array(episode.angles_deg, float)
        if episode.corrected is not None:
            file.create_dataset("corrected", data=episode.corrected, dtype=bool)
        if episode.rewards is not None:
            file.create_dataset("rewards", data=episode.rewards, dtype=np.float32)
        for name, values in sorted(episode.telemetry.items()):
            file.create_dataset(f"telemetry/{name}", data=values, dtype=np.float32)
        if episode.frames is not None:
            shape = episode.frames.shape
            frames = file.create_dataset("frames", shape, np.uint8, chunks=(1, *shape[1:]), compression=GZIP_LEVEL)
        file.flush()
        head_bytes = file.id.get_filesize()
        for row, chunk in enumerate(chunks):
            frames.id.write_direct_chunk((row, 0, 0, 0), chunk)
    content = buffer.getvalue()
    return sealed(content, min(head_bytes, len(content)), fingerprint(episode))


def fingerprint(episode: Episode) -> bytes:
    """The same for the same drive, unlike its file: each release writes its own name, and may compress otherwise.

    Files store it, so it must not change. It leaves out the rewards, which earlier releases did not keep.
    """
    tables = {name: table for name in TABLES if (table := getattr(episode, name))}
    arrays = {name: table.values for name, table in tables.items()}
    arrays |= {"corrected": episode.corrected, **dict(sorted(episode.telemetry.items()))}
    arrays |= {"angles_deg": episode.angles_deg if episode.sensors else None, "dt_s": episode.dt_s}
    described = [str(getattr(episode, name)) for name in ATTRIBUTES if name != "dt_s"]
    digest = hashlib.sha256(repr([described, [list(table.units) for table in tables.values()]]).encode())
    for name, values in arrays.items():
        if values is not None:
            digest.update(name.encode() + np.asarray(values, "<f4").tobytes())
    if episode.frames is not None:
        digest.update(np.ascontiguousarray(episode.frames).data)
    return digest.digest()


def stored_fingerprint(path: Path) -> bytes:
    """Without reading the episode, if its file has checksums."""
    with _refusing_damage(path), path.open("rb", buffering=0) as file:
        seal = read_seal(file)
    return seal.label if seal else fingerprint(read_episode(path))


def is_whole(path: Path) -> bool:
    """As far as its checksums tell."""
    with contextlib.suppress(DamageError), path.open("rb") as file:
        if seal := _seal_of(file):
            verify(file, seal)
        return True
    return False


def checked_copy(path: Path) -> bytes:
    """A whole file's bytes, with checksums even if it had none."""
    episode = read_episode(path, content=(content := read_bytes(path)))
    return content if read_seal(io.BytesIO(content)) else sealed(content, label=fingerprint(episode))


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DriveError(f"{path} is larger than any episode ({MAX_FILE_BYTES >> 30} GB): move it out of the folder")
    return path.read_bytes()


@interrupts_deferred()
def read_episode(path: Path, parts: Collection[str] = PARTS, content: bytes | None = None) -> Episode:
    """Read the attributes, and those of `parts` that the file has. `content` is the file's bytes, if already read."""
    with _refusing_damage(path), Path(path).open("rb") if content is None else io.BytesIO(content) as raw:
        if seal := _seal_of(raw):  # first, since HDF5 can loop for ever on a damaged file
            verify(raw, seal, head_only="frames" not in parts)
        with h5py.File(path if content is None else raw, "r", locking=False) as file:
            return _read(file, parts)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add the file's name and the way out to a complaint about its contents."""
    try:
        yield
    except DriveError as error:
        raise DriveError(f"{path}: {error}: leave this file out, or record it again") from None


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    with naming(path):
        try:
            yield
        except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise DriveError(f"it is not a demonstration, or it is damaged ({str(error).splitlines()[0]})") from None


def _seal_of(file: BinaryIO) -> Seal | None:
    """Older files have none. One that has just the room for it has lost it."""
    (hdf5_bytes,) = SUPERBLOCK.unpack(file.read(SUPERBLOCK.size).ljust(SUPERBLOCK.size))
    if not (seal := read_seal(file)) and file.tell() == hdf5_bytes + SEAL_BYTES:
        raise DamageError
    return seal


def _read(file: h5py.File, parts: Collection[str]) -> Episode:
    attrs = file.attrs
    if _text(attrs.get("format", "")) != FORMAT:
        raise DriveError(f"it is HDF5, but not a {FORMAT}")
    if attrs["version"] != VERSION:
        raise DriveError(f"it has format version {attrs['version']}, which needs a newer drive-imitate")
    if not 0 < attrs["dt_s"] < math.inf:
        raise DriveError(f"its step length is {attrs['dt_s']} s")
    fields: dict[str, Any] = {name: _text(attrs[name]) for name in ("style", "setup") if name in attrs}
    for name in parts:
        if (member := _member(file, name)) is None:
            continue
        if name == "telemetry":
            fields[name] = {key: _values(_member(member, key), row_size=1).ravel() for key in member}
        elif name == "frames":
            fields[name] = _values(member, row_size=math.prod(ROAD_CAMERA.shape), item_bytes=1)
        elif name in ("corrected", "rewards"):
            fields[name] = _values(member, row_size=1).ravel().astype(bool if name == "corrected" else np.float32)
        else:
            columns = [_text(column) for column in member.attrs["columns"]]
            if name == "sensors" and "angles_deg" in member.attrs:
                fields["angles_deg"] = tuple(map(float, member.attrs["angles_deg"]))
            units = map(_text, member.attrs.get("units", [""] * len(columns)))
            fields[name] = Table(
                _values(member, MAX_COLUMNS).astype(np.float32), dict(zip(columns, units, strict=True))
            )
    outcome = _text(attrs.get("outcome", "stopped"))
    terminated = bool(attrs.get("terminated", False))
    driver = _text(attrs.get("driver", "unknown"))
    return Episode(_text(attrs["mode"]), float(attrs["dt_s"]), driver, outcome, terminated, **fields)


def _member(group: h5py.Group, name: str) -> Any:
    link = group.get(name, getlink=True)
    if link is not None and not isinstance(link, h5py.HardLink):
        raise DriveError(f"{name} is a link")
    return None if link is None else group[name]  # `get` would take a damaged one for absent


def _values(dataset: Any, row_size: int, item_bytes: int = 8) -> np.ndarray:
    """A dataset's numbers, once it is known to lie in this file and to fit the limits."""
    if not isinstance(dataset, h5py.Dataset) or dataset.external or dataset.is_virtual:
        raise DriveError(f"{getattr(dataset, 'name', 'a part')} is not a dataset stored in this file")
    if dataset.dtype.kind not in "buif" or dataset.dtype.itemsize > item_bytes:
        raise DriveError(f"{dataset.name} holds {dataset.dtype}")
    if len(dataset) > MAX_STEPS + 1 or math.prod(dataset.shape[1:]) > row_size:
        raise DriveError(f"{dataset.name} is {dataset.shape}, past the limit of {MAX_STEPS:,} steps by {row_size:,}")
    return dataset[()]


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
