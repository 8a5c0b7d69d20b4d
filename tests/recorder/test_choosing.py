"""Which episodes a command takes, and which of them are a fair test."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import drive_imitate as di
from recorder.episode import Table
from recorder.episode_file import read_episode
from recorder.folder import DemoFolder, episodes_in, find_episodes, newest_folder
from recorder.overlap import overlaps
from tests.support import noise_episode
from torcs_sim.errors import DriveError


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(folder, *seeds, **changes):
    return [DemoFolder(Path(folder)).add(noise_episode(seed=seed, frames=None, **changes)) for seed in seeds]


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2])
@pytest.mark.parametrize("name", ["a", "turn2"])
def test_a_copy_is_not_the_newest_whatever_its_name_and_date(copy, name, capsys):
    add("demos/pass", 9)
    paths = add("demos/turn", 0, 1, 2)
    shutil.copytree("demos/turn", f"demos/{name}", copy_function=copy)
    assert newest_folder() == Path("demos/turn")
    assert "demos/turn (3 episodes of turn on brondehach" in capsys.readouterr().err
    DemoFolder(paths[0].parent).discard(paths[0])
    assert newest_folder() == Path("demos/turn")
    assert {path.parent.name for path in find_episodes([Path("demos")])} == {"pass", "turn"}
    add(f"demos/{name}", 3)
    assert newest_folder() == Path("demos", name)


def test_a_policys_driving_is_the_newest_only_if_it_was_corrected(capsys):
    add("demos/replayed", 0, driver="policy")
    with pytest.raises(DriveError, match="demos/replayed is driven by a policy: name the folder"):
        newest_folder()
    add("demos/turn", 1)
    add("demos/replayed", 2, driver="policy")
    add("demos/turn.bak", 3)
    assert newest_folder() == Path("demos/turn")
    assert "not demos/replayed, which is driven by a policy" in capsys.readouterr().err
    add("demos/replayed", 4, driver="policy", corrected=np.array([False, True, True]))
    assert newest_folder() == Path("demos/replayed")


def test_sub_folders_are_not_taken_without_a_word(capsys):
    own, inner = add("turn", 0), add("turn/later", 1)
    assert find_episodes([Path("turn")]) == own
    assert "Leaving out turn/later (1 episode)" in capsys.readouterr().err
    assert find_episodes([Path("turn"), Path("turn/later")]) == own + inner
    assert not capsys.readouterr().err
    taught, _ = add("split/latest", 2) + add("split/train", 3), add("split/Test_2", 4)
    assert find_episodes([Path("split")]) == taught
    assert "Taking split/latest, split/train\nLeaving out split/Test_2" in capsys.readouterr().err


def test_the_same_driving_and_the_same_seed_are_known_by_content(project):
    recorded = episodes_in(project / "demos/turn")
    taught, fresh, folder = recorded[:8], recorded[8:12], DemoFolder(Path("test"))
    stripped = folder.add(replace(read_episode(taught[1]), sensors=None, style=None, setup=None))
    di.edit(di.EditConfig(folder.path, trim=int(folder.add(read_episode(taught[2])).stem), start_s=2, end_s=3))
    trimmed = episodes_in(folder.path)[-1]
    (seeded,) = di.record_demos(di.RecordConfig("turn", "keys", 1, steps=20, seed=1, out=Path("seeded"), workers=1))
    assert overlaps([stripped, trimmed, seeded, *fresh], taught) == {
        stripped: (taught[1], "driving"),
        trimmed: (taught[2], "driving"),
        seeded: (taught[0], "start"),
    }
    filmed = folder.add(replace(read_episode(taught[3]), sensors=None, aux=None, setup=None))
    assert overlaps([filmed, fresh[0]], taught[2:4]) == {filmed: (taught[3], "driving")}


def test_a_start_that_never_varies_is_no_overlap():
    def episode(seed, start):
        rows = np.random.default_rng(seed).random((4, 1), np.float32)
        rows[0] = start
        return add("demos", seed, aux=None, state=Table(rows, {"state0": ""}))[0]

    tested, first = episode(0, start=0), episode(1, start=0)
    assert overlaps([tested], [first, episode(2, start=0)]) == {}
    assert overlaps([tested], [first, episode(3, start=1)]) == {tested: (first, "start")}
