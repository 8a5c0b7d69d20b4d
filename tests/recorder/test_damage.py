import shutil
from dataclasses import asdict, replace

import h5py
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from drive_imitate import EditConfig, edit
from recorder.checksums import SEAL_BYTES
from recorder.episode_file import PARTS, fingerprint, read_episode, stored_fingerprint, to_bytes
from recorder.folder import DemoFolder
from tests.damage import with_a_bit_flipped
from tests.support import FIXTURES, noise_episode
from torcs_sim.errors import DriveError

PLAIN_FRAMES = np.arange(41, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((110, 200, 3), np.uint8)
FILES = {
    "tables": lambda: to_bytes(noise_episode(200, frames=None, style="left", rewards=np.ones(200))),
    "frames that outweigh the tables": lambda: to_bytes(noise_episode(1)),
    "frames that do not": lambda: to_bytes(noise_episode(40, frames=PLAIN_FRAMES)),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("parts", [PARTS, PARTS[1:]], ids=["whole", "but for frames"])
def test_a_flipped_bit_gives_the_clean_episode_or_the_files_name(tmp_path, kind, parts):
    (path := tmp_path / "000007.h5").write_bytes(whole := FILES[kind]())
    clean = asdict(read_episode(path, parts))
    for damaged in with_a_bit_flipped(whole):
        path.write_bytes(damaged)
        try:
            episode = read_episode(path, parts)
        except DriveError as error:
            assert str(error).startswith(f"{path}: it is not a demonstration, or it is damaged")
        else:
            assert parts != PARTS
            assert data_equivalence(asdict(episode), clean, exact=True)


def test_losing_the_end_of_a_file_does_not_make_it_an_older_one():
    whole = FILES["tables"]()
    for lost in (1, SEAL_BYTES, 512):
        with pytest.raises(DriveError, match="checksum"):
            read_episode("memory", content=whole[:-lost] + bytes(lost))


def test_tables_are_read_without_a_pass_over_the_frames():
    episode = noise_episode(20)
    damaged = bytearray(to_bytes(episode))
    damaged[30_000:-SEAL_BYTES] = bytes(len(damaged) - SEAL_BYTES - 30_000)
    assert np.array_equal(read_episode("memory", ["aux"], bytes(damaged)).aux.values, episode.aux.values)


def test_an_edit_made_on_purpose_is_no_damage(tmp_path):
    with h5py.File(path := DemoFolder(tmp_path).add(episode := noise_episode(style="left")), "r+") as file:
        file.attrs.modify("style", "wide")
        file["actions"][0, 0] = 0.5
    assert (read_episode(path).style, read_episode(path).actions.values[0, 0]) == ("wide", 0.5)
    assert stored_fingerprint(path) == fingerprint(read_episode(path)) != fingerprint(episode)


def test_merging_adds_checksums_and_replaces_a_damaged_copy(tmp_path):
    (tmp_path / "ours").mkdir()
    config = EditConfig(tmp_path / "ours", merge=(shutil.copy(FIXTURES / "v1/episode.h5", tmp_path / "older.h5"),))
    (copy,) = edit(config)
    assert edit(config) == [copy]
    DemoFolder(copy.parent).add(replace(read_episode(copy), style="wide"))
    copy.write_bytes(next(with_a_bit_flipped(copy.read_bytes())))
    with pytest.raises(DriveError, match="checksum"):
        read_episode(copy)
    assert len(edit(config)) == 3


def test_the_stored_fingerprint_never_changes():
    episode = read_episode(FIXTURES / "v1/episode.h5")
    assert fingerprint(episode).hex()[:16] == "92755ee5642fa355"
    assert fingerprint(replace(episode, style="wide")) != fingerprint(episode)
