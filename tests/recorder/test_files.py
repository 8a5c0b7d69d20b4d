import hashlib
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from multiprocessing import get_context

import h5py
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate import EditConfig, edit
from recorder.episode import stretches
from recorder.episode_file import read_episode, to_bytes
from recorder.folder import DemoFolder, episodes_in, find_episodes
from tests.support import FIXTURES, noise_episode
from torcs_sim.errors import DriveError


@pytest.fixture
def stored(tmp_path):
    return DemoFolder(tmp_path / "demos").add(noise_episode())


def hashes(folder):
    return {hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*.h5")}


@given(
    st.integers(1, 4), st.sets(st.sampled_from(["frames", "aux", "setup"])), st.none() | st.sampled_from(["é", "left"])
)
def test_what_is_written_is_read(steps, absent, style):
    episode = noise_episode(steps, style=style, corrected=np.arange(steps) > 0, **dict.fromkeys(absent))
    assert data_equivalence(asdict(read_episode("memory", content=to_bytes(episode))), asdict(episode), exact=True)


def test_plain_h5py_reads_it(stored):
    with h5py.File(stored) as file:
        assert (file.attrs["format"], file.attrs["version"]) == ("drive-imitate-episode", 1)
        assert (file["frames"].chunks, file["frames"].compression) == ((1, 110, 200, 3), "gzip")
        assert np.array_equal(file["frames"], noise_episode().frames)
        assert list(file["actions"].attrs["columns"]) == ["steer", "accelerate", "brake"]


def test_columns_are_taken_by_name_and_unknown_things_ignored(stored):
    with h5py.File(stored, "r+") as file:
        values = file.pop("actions")[()]
        file["actions"] = np.c_[values[:, ::-1], values[:, 0]].astype(float)
        file["actions"].attrs["columns"] = np.array([b"brake", b"accelerate", b"steer", b"horn"])
        file["notes"] = "anything"
    assert np.array_equal(read_episode(stored).select("actions", ["steer", "accelerate", "brake"]), values)


def virtual(file):
    layout = h5py.VirtualLayout((4, 10), "f")
    layout[:] = h5py.VirtualSource("other.h5", "aux", (4, 10))
    return file.create_virtual_dataset("aux", layout)


@pytest.mark.parametrize(
    ("make_aux", "message"),
    [
        (lambda file: file.update(aux=h5py.ExternalLink("other.h5", "aux")), "is a link"),
        (lambda file: file.update(aux=h5py.SoftLink("/actions")), "is a link"),
        (lambda file: file.create_dataset("aux", (4, 10), "f", external="other.bin"), "stored in this file"),
        (virtual, "stored in this file"),
        (lambda file: file.create_dataset("aux", (10**12, 10), "f", chunks=(1, 10)), "past the limit"),
        (lambda file: file.create_dataset("aux", data=np.full((4, 10), np.nan)), "not finite"),
        (lambda file: file.create_dataset("aux", (9, 10), "f"), "agree on a length"),
        (lambda file: file.create_dataset("aux", (4, 10), "S3"), "holds |S3"),
    ],
)
def test_unsafe_or_wrong_contents_are_refused(stored, make_aux, message):
    with h5py.File(stored, "r+") as file:
        attrs = dict(file.pop("aux").attrs)
        if (dataset := make_aux(file)) is not None:
            dataset.attrs.update(attrs)
    with pytest.raises(DriveError, match=f"000000.h5: .*{message}"):
        read_episode(stored)


def test_other_files_are_refused(stored):
    content = stored.read_bytes()
    with h5py.File(stored, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(DriveError, match="newer drive-imitate"):
        read_episode(stored)
    for spoilt in (b"", b"steer,brake\n", content[:5000]):
        stored.write_bytes(spoilt)
        with pytest.raises(DriveError, match="not a demonstration"):
            read_episode(stored)


def test_the_version_1_episode_opens_whole():
    episode = read_episode(FIXTURES / "v1/episode.h5")
    assert (episode.mode, episode.driver, episode.outcome, episode.steps, episode.dt_s) == (
        "pass",
        "scripted",
        "finished",
        2,
        0.1,
    )
    assert json.loads(episode.setup)["track"] == "street-1"
    arrays = [episode.frames, episode.aux.values, episode.sensors.values, episode.actions.values]
    arrays += [episode.telemetry[name] for name in sorted(episode.telemetry)]
    assert hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16] == "29eab5b3401cc235"


def test_numbers_are_never_used_twice(stored):
    folder = DemoFolder(stored.parent)
    folder.discard(folder.add(noise_episode()))
    assert folder.add(noise_episode()).name == "000002.h5"
    (folder.path / "._000000.h5").write_bytes(b"macOS")
    assert [path.name for path in find_episodes([folder.path.parent, stored])] == ["000000.h5", "000002.h5"]
    assert len(find_episodes([folder.path])) == 2


def test_adding_lists_the_folder_only_after_someone_else_has_changed_it(stored, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: listed.append(folder) or listdir(folder))
    assert [DemoFolder(stored.parent).add_file(b"").stem for _ in range(2)] == ["000001", "000002"]
    assert not listed
    stored.with_name("000041.h5").touch()
    assert DemoFolder(stored.parent).add_file(b"").stem == "000042"


def test_two_writers_lose_nothing(tmp_path):
    contents = [str(number).encode() for number in range(200)]
    with ProcessPoolExecutor(2, get_context("spawn")) as writers:
        list(writers.map(DemoFolder(tmp_path).add_file, contents))
    assert sorted(path.read_bytes() for path in tmp_path.iterdir()) == sorted(contents)


@given(st.lists(st.booleans(), max_size=20))
def test_stretches_cover_exactly_what_was_chosen(chosen):
    found = stretches(np.array(chosen, bool))
    assert [any(first <= step < end for first, end in found) for step in range(len(chosen))] == chosen
    assert all(not chosen[end] for _, end in found if end < len(chosen))


def test_an_episode_is_known_again_whichever_release_wrote_it(tmp_path):
    ours, theirs = DemoFolder(tmp_path / "ours"), DemoFolder(tmp_path / "theirs")
    episode = noise_episode(seed=1)
    ours.discard(ours.add_file(b"damaged"))
    with h5py.File(ours.add(episode), "r+") as file:
        file.attrs["written_by"] = "drive-imitate 0.1.0"
        file["frames"] = file.pop("frames")[()]  # and so uncompressed
    theirs.add(episode)
    theirs.add(other_pictures := replace(episode, frames=episode.frames[::-1]))
    _, added = edit(EditConfig(ours.path, merge=(theirs.path,)))
    assert np.array_equal(read_episode(added).frames, other_pictures.frames)


def test_edit_drops_trims_and_merges_and_keeps_the_originals(tmp_path):
    ours, theirs = DemoFolder(tmp_path / "ours"), DemoFolder(tmp_path / "theirs")
    crash = noise_episode(10, outcome="collision", terminated=True)
    for episode in (noise_episode(seed=1), crash):
        ours.add(episode)
    theirs.add(noise_episode(seed=2))
    originals = hashes(tmp_path)
    edit(EditConfig(ours.path, drop=(0,), trim=1, start_s=0.2, end_s=0.7, merge=(theirs.path,)))
    held = edit(EditConfig(ours.path, merge=(theirs.path, ours.path)))
    assert [path.name for path in held] == ["000002.h5", "000003.h5"]
    trimmed = read_episode(held[0])
    assert np.array_equal(trimmed.frames, crash.frames[2:8])
    assert np.array_equal(trimmed.actions.values, crash.actions.values[2:7])
    assert (trimmed.outcome, trimmed.terminated) == ("stopped", False)
    assert originals < hashes(ours.path)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"drop": (0, 7)}, "no episode 7"),
        ({"trim": 0, "end_s": 9}, "lasts 0.3 s"),
        ({"drop": (0,), "merge": "pass"}, "holds turn"),
    ],
)
def test_a_bad_edit_changes_nothing(stored, tmp_path, request_, message):
    if "merge" in request_:
        request_ = {**request_, "merge": (DemoFolder(tmp_path / "pass").add(replace(noise_episode(), mode="pass")),)}
    with pytest.raises(DriveError, match=message):
        edit(EditConfig(stored.parent, **request_))
    assert episodes_in(stored.parent) == [stored]
