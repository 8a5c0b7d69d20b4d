"""Features on disk, found by what they were made from, so a stale entry cannot be served.

features/RECIPE/FRAMES_SHA256.npy holds an episode's features. features/frames/FILE_SHA256 holds the hash of the
frames in the episode file with that hash, which spares a cached episode from being decompressed. Both end in a
checksum, and are made again if it does not match.
"""

import hashlib
import io
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feature_cache.config import EncoderConfig
from feature_cache.recipe import Recipe, make_recipe
from recorder.checksums import read_cached, write_cached
from recorder.console import with_progress
from recorder.episode_file import naming, read_bytes, read_episode
from recorder.folder import task_of
from recorder.workers import default_workers
from torcs_sim.errors import DriveError


class Entry(NamedTuple):
    """One episode's features."""

    path: Path
    shape: tuple[int, ...]
    computed: bool  # just now, as against found

    def load(self) -> np.ndarray:
        if (features := _read(self.path)) is None:
            raise DriveError(f"{self.path} was damaged or removed just now: run this again, which computes it anew")
        return features


def _read(path: Path) -> np.ndarray | None:
    content = read_cached(path, bytes.fromhex(path.stem))
    return np.load(io.BytesIO(content), allow_pickle=False) if content else None


def resolution_for(config: EncoderConfig, example: Path) -> str:
    if config.resolution != "auto":
        return config.resolution
    episode = read_episode(example, ())
    with naming(example):
        task = task_of(episode)
    return "soft" if task.quality == "full" else "horizon" if task.mode == "lap" and task.track else "half"


class FeatureCache:
    def __init__(self, recipe: Recipe, root: Path, workers: int | None) -> None:
        self.recipe, self.folder, self._frame_hashes = recipe, root / recipe.key, root / "frames"
        self._workers = workers or default_workers()
        self._loading_encoder = threading.Lock()

    @classmethod
    def of(cls, config: EncoderConfig, example: Path) -> FeatureCache:
        """For episodes of the example's kind."""
        return cls(make_recipe(config.backbone, resolution_for(config, example), config), config.cache, config.workers)

    def entries(self, episodes: Sequence[Path]) -> Iterator[Entry]:
        """Each episode's entry, in order. Missing ones are computed."""
        threads = ThreadPoolExecutor(self._workers)
        try:
            yield from with_progress(threads.map(self._entry, episodes), "Features", len(episodes))
        finally:
            threads.shutdown(cancel_futures=True)

    def _entry(self, episode: Path) -> Entry:
        content = read_bytes(episode)  # once, so that the hash and the frames are of the same file
        frames_hash = self._frame_hashes / hashlib.sha256(content).hexdigest()
        if (digest := read_cached(frames_hash)) and (entry := self._find(digest.hex())):
            return entry
        frames = read_episode(episode, ("frames",), content).frames
        if frames is None:
            raise DriveError(f"{episode} has no frames, so it has no features: train on it with --observe sensors")
        digest = hashlib.sha256(frames.data).digest()
        entry = self._find(digest.hex()) or self._compute(digest.hex(), frames)
        write_cached(frames_hash, digest)
        return entry

    def _find(self, frames_sha256: str) -> Entry | None:
        features = _read(path := self.folder / f"{frames_sha256}.npy")
        return None if features is None else Entry(path, features.shape, computed=False)

    def _compute(self, frames_sha256: str, frames: np.ndarray) -> Entry:
        with self._loading_encoder:  # it may export the model, which a fully cached run never needs
            from feature_cache.encoder import load_encoder

            encode = load_encoder(self.recipe)
        features, content = np.stack([encode(frame) for frame in frames]), io.BytesIO()
        np.save(content, features)
        write_cached(path := self.folder / f"{frames_sha256}.npy", content.getvalue(), bytes.fromhex(frames_sha256))
        return Entry(path, features.shape, computed=True)
