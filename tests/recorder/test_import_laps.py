"""SCR logs of whole laps, and of other tracks and cars than they are said to be."""

import json
from dataclasses import replace

import numpy as np
import pytest

from recorder.folder import DemoFolder, task_of
from tests.scr_logs import drive, imported, noisy, rows_of, save, without
from torcs_sim.errors import DriveError
from torcs_sim.install import Install, find_torcs
from torcs_sim.scr.messages import SNAKEOIL_ANGLES_DEG


@pytest.fixture
def few_tracks(monkeypatch):
    """Two of each width, since a search of them all takes seconds."""
    tracks = {name: find_torcs().tracks[name] for name in ("aalborg", "dirt-1", "g-track-1", "g-track-2")}
    monkeypatch.setattr(Install, "tracks", property(lambda _: tracks))


def two_laps():
    return drive(laps=2.0, verge_m=150)


@pytest.mark.parametrize("lacking", [(), ("dist",), ("dist", "curLapTime")])
def test_each_lap_is_an_episode_with_its_verge_and_its_path(tmp_path, capsys, lacking):
    track, columns = two_laps()
    row_s = 0.05 if "curLapTime" in lacking else None
    first, second = imported(save(tmp_path / "log.csv", without(columns, *lacking)), row_s=row_s)
    assert (first.outcome, second.outcome, first.angles_deg) == ("finished", "finished", SNAKEOIL_ANGLES_DEG)
    lengths_m = [lap.telemetry["distance_m"][-1] for lap in (first, second)]
    assert lengths_m == pytest.approx([track.length_m + 10, track.length_m], abs=5)
    assert first.telemetry["offset_m"].max() > track.width_m / 2
    assert complex(first.telemetry["x_m"][0], first.telemetry["y_m"][0]) == pytest.approx(track.points(-10), abs=3)
    assert "Left out" not in capsys.readouterr().err


def test_the_lap_clock_alone_tells_laps_apart(tmp_path):
    laps = imported(save(tmp_path / "log.csv", without(two_laps()[1], "dist", "track")))
    assert [lap.outcome for lap in laps] == ["finished", "finished"]


def test_laps_are_told_apart_without_torcs(tmp_path, monkeypatch):
    path = save(tmp_path / "log.csv", two_laps()[1])
    monkeypatch.setenv("TORCS_LIB_DIR", "/nowhere")
    assert [lap.outcome for lap in imported(path, angles=SNAKEOIL_ANGLES_DEG)] == ["finished", "finished"]


def test_parts_of_laps_are_stopped_and_only_steps_cuts_pieces(tmp_path):
    path = save(tmp_path / "log.csv", rows_of(two_laps()[1], slice(600, 2001)))
    assert [lap.outcome for lap in imported(path)] == ["stopped", "stopped"]
    assert [piece.steps for piece in imported(path, "pieces", steps=300)] == [300, 300, 100]


def test_a_moment_before_the_line_is_no_episode_of_its_own(tmp_path):
    columns = two_laps()[1]
    line = np.flatnonzero(np.diff(columns["distFromStart"]) < -100)[1]
    (part,) = imported(save(tmp_path / "log.csv", rows_of(columns, slice(line - 40, line + 121))))
    assert (part.steps, part.outcome) == (80, "stopped")


def test_a_crash_stays_in_its_lap_and_a_restart_ends_it(tmp_path):
    columns = rows_of(drive()[1], np.r_[:401, :301])
    columns["speedX"][200:210] = 0
    assert [lap.steps for lap in imported(save(tmp_path / "log.csv", columns))] == [200, 150]


def test_the_countdown_and_copies_are_left_out_in_a_line_each(tmp_path, capsys):
    columns = rows_of(drive()[1], np.r_[[0] * 20, :301])
    columns["curLapTime"][:20] = np.arange(-20, 0) / 20
    for name in "ab":
        save(tmp_path / f"logs/{name}.csv", columns)
    assert [lap.steps for lap in imported(tmp_path / "logs")] == [150]
    countdown, copies = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Left out"))
    assert "countdown" in countdown
    assert "b.csv repeats a.csv" in copies


def test_a_log_has_all_its_actions_or_none(tmp_path, capsys):
    columns = without(drive()[1], "steer", "accel")
    with pytest.raises(DriveError, match="no column is called steer"):
        imported(save(tmp_path / "log.csv", columns))
    (lap,) = imported(save(tmp_path / "log.csv", without(columns, "brake")))
    assert (lap.actions, lap.outcome) == (None, "finished")
    assert "by GAIfO" in capsys.readouterr().err


def test_a_folder_with_an_earlier_releases_pieces_takes_only_other_logs(tmp_path):
    path = save(tmp_path / "log.csv", drive()[1])
    piece = imported(path, "pieces", steps=200)[1]
    setup = {name: value for name, value in json.loads(piece.setup).items() if name != "conversion"}
    DemoFolder(tmp_path / "demos").add(replace(piece, setup=json.dumps(setup), telemetry={}))
    with pytest.raises(DriveError, match="as an earlier release cut it up"):
        imported(path)
    assert len(imported(save(tmp_path / "other.csv", two_laps()[1]))) == 2


@pytest.mark.parametrize("lacking", [("dist", "rpm"), ("track", "wheel")])
def test_the_wrong_track_and_car_are_refused_and_the_right_ones_named(tmp_path, few_tracks, lacking):
    path = save(tmp_path / "log.csv", without(drive("aalborg", "car1-ow1")[1], *lacking))
    with pytest.raises(DriveError, match=r"--track aalborg --car (car1-ow1|baja-bug)$") as refused:
        imported(path, track="g-track-1", car="car1-trb1")
    assert "car1-ow1" in str(refused.value)
    assert not (tmp_path / "demos").exists()


def test_the_only_track_and_car_that_fit_are_taken_if_none_is_named(tmp_path):
    (lap,) = imported(save(tmp_path / "log.csv", drive("aalborg", "car1-ow1")[1]))
    assert task_of(lap)[2:4] == ("aalborg", "car1-ow1")


def test_a_track_that_only_the_far_rays_miss_is_refused(tmp_path, few_tracks):
    columns = without(drive("g-track-2", laps=0.4, angles_deg=tuple(range(-90, 91, 10)))[1], "dist")
    with pytest.raises(DriveError, match="give --track g-track-2"):
        imported(save(tmp_path / "log.csv", columns), track="g-track-1")


def test_a_stray_log_is_named(tmp_path, few_tracks):
    for name, track in {"a": "aalborg", "b": "g-track-1", "c": "g-track-1"}.items():
        save(tmp_path / f"logs/{name}.csv", drive(track)[1])
    with pytest.raises(DriveError, match=r"a\.csv: .* fits aalborg: move it away from the 2 logs"):
        imported(tmp_path / "logs")


def test_noisy_and_short_logs_of_the_right_track_pass(tmp_path, few_tracks):
    columns = without(drive("aalborg")[1], "dist")
    for first, end in (0, None), (300, 420), (900, 940):
        save(tmp_path / f"logs/{first}.csv", noisy(rows_of(columns, slice(first, end))))
    assert [lap.outcome for lap in imported(tmp_path / "logs", track="aalborg")] == ["finished", "stopped", "stopped"]
