"""DonkeyCar's tubs and the InfoGAIL authors' files, written here as their own sources write them."""

import json
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest

from drive_imitate import DriveError, ImportConfig, import_demos, read_episode

CLOCKS = {
    "milliseconds": lambda number: 4000 + 50 * number,
    "timestamp": lambda number: str(datetime(2018, 7, 9, 18, 59, 59) + timedelta(seconds=number / 20)),
    "no clock": lambda number: None,
}


def imported(source, **settings):
    return [read_episode(path) for path in import_demos(ImportConfig(source, source.parent / "demos", **settings))]


def write_older_tub(tub, clock="milliseconds", throttle=lambda number: 0.5, records=41):
    tub.mkdir()
    for number in range(1, records + 1):
        cv2.imwrite(image := tub / f"{number}_cam-image_array_.jpg", np.full((120, 160, 3), 3 * number, np.uint8))
        controls = {"user/angle": number / 100, "user/throttle": throttle(number), "user/mode": "user"}
        record = {"cam/image_array": image.name, **controls, clock: CLOCKS[clock](number)}
        (tub / f"record_{number}.json").write_text(json.dumps(record))
    return tub


@pytest.mark.parametrize("clock", CLOCKS)
def test_an_older_tub_is_read_in_the_order_of_its_numbers(tmp_path, clock):
    tub = write_older_tub(tmp_path / "tub", clock)
    if clock == "no clock":
        with pytest.raises(DriveError, match="give --row-s"):
            imported(tub)
    (episode,) = imported(tub, row_s=0.05 if clock == "no clock" else None)
    assert episode.actions.values == pytest.approx(np.array([[-0.015 - step / 50, 0.5, 0] for step in range(20)]))
    assert (episode.frames.mean((1, 2, 3)) / 3).round().tolist() == list(range(1, 42, 2))


def test_an_older_tub_loses_its_excluded_and_damaged_records(tmp_path, capsys):
    tub = write_older_tub(tmp_path / "tub", records=72)
    (tub / "exclude.json").write_text(json.dumps([*range(32, 41)]))
    (tub / "record_72.json").write_text("")
    assert [episode.steps for episode in imported(tub)] == [15, 15]
    said = capsys.readouterr().err
    assert "lines 32 to 40: deleted in the tub" in said
    assert "line 72: the record is cut off" in said


def test_forward_is_the_way_that_the_car_mostly_drives(tmp_path, capsys):
    (episode,) = imported(write_older_tub(tmp_path / "wired", throttle=lambda number: 0.25 if number < 3 else -0.5))
    assert episode.actions.values[:2, 1:].tolist() == [[0, 0.25], [0.5, 0]]
    assert "its throttle is reversed" in capsys.readouterr().err
    (tmp_path / "apart").mkdir()  # or its pictures would show it to be the first tub, read the other way
    unclear = write_older_tub(tmp_path / "apart/tub", throttle=lambda number: 0.25 if number < 20 else -0.5)
    with pytest.raises(DriveError, match="--forward positive or --forward negative"):
        imported(unclear)
    assert imported(unclear, forward="positive")[0].actions.values[-1, 1:].tolist() == [0, 0.5]


def write_npz(path, lengths, alike=(), with_past=True):
    """Each drive was under way two steps before its first row. Those in `alike` begin as the one before ended."""
    rng, drives = np.random.default_rng(0), []
    for number, length in enumerate(lengths):
        drives.append(rng.random((length + 2, 3), np.float32))
        if number in alike:
            drives[-1][:2] = drives[-2][-2:]
    past = np.vstack([np.hstack([each[:-2], each[1:-1]]) for each in drives]) * with_past
    auxs, actions = np.hstack([np.zeros((len(past), 4)), past]), np.vstack([each[2:] for each in drives])
    np.savez(path, imgs=np.zeros((len(past), 110, 200, 3), np.uint8), auxs=auxs, actions=actions)
    return path


@pytest.mark.parametrize(
    ("lengths", "alike", "mode"), [([80] * 5, [2], "turn"), ([100] * 2, [], "pass"), ([31, 70, 12], [], "turn")]
)
def test_the_past_actions_show_where_an_npz_files_episodes_end(tmp_path, lengths, alike, mode):
    episodes = imported(write_npz(tmp_path / "demo.npz", lengths, alike))
    assert [(each.steps + 1, each.mode) for each in episodes] == [(length, mode) for length in lengths]


def test_drives_are_never_spliced(tmp_path):
    with pytest.raises(DriveError, match="new drive at row 20"):
        imported(write_npz(tmp_path / "demo.npz", [20, 20]), steps=30)
    with pytest.raises(DriveError, match="with --steps"):
        imported(path := write_npz(tmp_path / "bare.npz", [20, 20], with_past=False))
    assert [each.steps for each in imported(path, steps=20)] == [19, 19]
