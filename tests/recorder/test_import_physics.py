"""What a log's driving shows: its clock, units, signs, angles and columns, its pictures, and that it is no repeat."""

import json
import math

import gymnasium
import numpy as np
import pytest

from recorder.config import ImportConfig
from recorder.episode_file import fingerprint, read_episode
from recorder.folder import episodes_in
from recorder.importing import scr_table
from recorder.importing.ledger import Ledger
from tests.scr_logs import ROW_S, drive, imported, rows_of, save, without
from torcs_sim.engine.protocol import Start
from torcs_sim.errors import DriveError
from torcs_sim.scr.messages import SNAKEOIL_ANGLES_DEG
from torcs_sim.sensors import UNITS

SPEEDS = "speedX", "speedY", "speedZ"
RAYS = tuple(f"track{index}" for index in range(19))
WHEELS = tuple(f"wheelSpinVel{index}" for index in range(4))
PLACE = {"track": "g-track-1", "car": "car1-trb1"}


def stretch():
    """Twenty seconds, with bends."""
    return rows_of(drive()[1], slice(200, 602))


def times(columns, factors):
    return columns | {name: columns[name] * factor for names, factor in factors.items() for name in names}


def assert_same_drive(episode, columns, tolerance=0.01):
    """As many steps, and in SCR's units and signs."""
    assert episode.steps == pytest.approx((len(columns["steer"]) - 1) * ROW_S / 0.1, rel=0.005, abs=0.6)
    found = dict(zip(episode.sensors.units, episode.sensors.values.T, strict=True))
    found |= dict(zip(("steer", "accel", "brake"), episode.actions.values.T, strict=True))
    for name, values in found.items():
        assert values.mean() == pytest.approx(columns[name].mean(), abs=tolerance * abs(columns[name]).max()), name


@pytest.mark.parametrize(
    ("factors", "lacking"),
    [
        ({}, ("curLapTime", "distFrom", "wheel")),
        ({}, ("curLapTime", "dist", "wheel", "speedY")),
        ({SPEEDS: 1 / 3.6}, ("dist", "wheel", "track0", "track1")),
        ({SPEEDS: 1 / 3.6}, ("curLapTime", "dist")),
        ({SPEEDS: 1 / 1.609344}, ("dist", "wheel")),
        ({SPEEDS: 1 / 3.6, ("angle", *WHEELS): 180 / math.pi}, ("curLapTime",)),
        ({SPEEDS: 1 / 300, ("angle",): 1 / math.pi, RAYS: 1 / 200, WHEELS: 1 / 100}, ()),
        ({("angle",): -1}, ("dist",)),
        ({("trackPos", "steer"): -1, SPEEDS: 1 / 1.609344}, ()),
        ({("steer", "angle", "trackPos", "speedY"): -1}, ()),
    ],
)
def test_the_driving_settles_the_clock_the_units_and_the_signs(tmp_path, factors, lacking):
    (episode,) = imported(save(tmp_path / "log.csv", without(times(stretch(), factors), *lacking)), **PLACE)
    assert_same_drive(episode, stretch())
    assert episode.angles_deg == SNAKEOIL_ANGLES_DEG


def test_what_the_driving_cannot_settle_is_asked_for(tmp_path):
    blind = {name: stretch()[name] for name in ("speedX", "rpm", "steer", "accel", "brake")}
    with pytest.raises(DriveError, match="give --row-s"):
        imported(save(tmp_path / "blind.csv", blind), **PLACE)
    assert_same_drive(*imported(tmp_path / "blind.csv", "blind", row_s=ROW_S, **PLACE), stretch())
    path = save(tmp_path / "slow.csv", times(stretch(), {("curLapTime",): 1.3}))
    with pytest.raises(DriveError, match=r"disagree: .* give --row-s 0.0(5|49)"):
        imported(path, **PLACE)


def test_commands_past_their_limits_are_clipped_but_percentages_are_not(tmp_path):
    columns = stretch()
    (clipped,) = imported(save(tmp_path / "eager.csv", columns | {"accel": 10_000 * (columns["accel"] > 0)}), "a")
    assert clipped.actions.values[:, 1].mean() == pytest.approx((columns["accel"] > 0).mean(), abs=0.01)
    path = save(tmp_path / "percent.csv", times(columns, {("accel", "brake"): 100}))
    with pytest.raises(DriveError, match="give --unit accel=%"):
        imported(path)
    assert_same_drive(*imported(path, unit=("accel=%",)), columns)
    with pytest.raises(DriveError, match="its steer is often far past 1"):
        imported(save(tmp_path / "geared.csv", times(columns, {("steer",): 14})))


@pytest.mark.parametrize("clock", ["curLapTime", "timestamp", None])
def test_a_hole_splits_a_drive(tmp_path, clock):
    columns = rows_of(stretch(), np.r_[:162, 180:402])
    columns = without(columns, "curLapTime", *("dist",) * bool(clock)) | (
        {clock: columns["curLapTime"]} if clock else {}
    )
    assert [each.steps for each in imported(save(tmp_path / "log.csv", columns), **PLACE)] == [80, 110]


def test_a_clients_own_angles_are_found(tmp_path):
    half = 80, 65, 50, 35, 25, 15, 8, 3, 1
    angles_deg = (*(-each for each in half), 0, *reversed(half))
    columns = drive(laps=0.5, angles_deg=angles_deg)[1]
    (episode,) = imported(save(tmp_path / "log.csv", without(columns, "dist")), **PLACE)
    assert episode.angles_deg == angles_deg


def test_an_angle_in_a_heading_gives_way_to_where_the_ray_pointed(tmp_path):
    columns = stretch()
    rays = {f"track{angle:+}": columns[f"track{ray}"] for angle, ray in {-45: 0, 0: 9, 30: 17, 45: 18}.items()}
    others = {name: values for name, values in columns.items() if name not in RAYS}
    (episode,) = imported(save(tmp_path / "log.csv", others | rays), **PLACE)
    assert episode.angles_deg[::6] == (-45, 0, 19, 45)


def test_columns_without_headings_are_told_apart(tmp_path):
    columns = drive()[1]
    names = "brake", "speedX", "steer", *RAYS, "gear", "angle", "rpm", "accel", "trackPos"
    rows = np.transpose([columns[name] for name in names])
    rows[500, 2] = 200  # a controller's glitch
    np.savetxt(path := tmp_path / "log.csv", rows, "%.5g", ",", header="Run 4")
    assert_same_drive(*imported(path, **PLACE), columns | {"steer": rows[:, 2].clip(-1, 1)})


def test_a_long_log_read_in_parts_keeps_its_laps(tmp_path, monkeypatch):
    path = save(tmp_path / "log.csv", drive(laps=2.0, verge_m=150)[1])
    whole = imported(path, "whole")
    monkeypatch.setattr(scr_table, "PART_ROWS", 1000)
    assert list(map(fingerprint, imported(path, "parts"))) == list(map(fingerprint, whole))


def test_a_log_that_has_grown_is_stored_once(tmp_path):
    """Without a clock, each import finds a slightly different one, and so takes other rows."""
    columns = without(drive(laps=2.0, verge_m=150)[1], "curLapTime", "distFromStart")
    whole = imported(save(tmp_path / "log.csv", columns), "whole")
    for end in 700, 2100, None, 2100:
        imported(save(tmp_path / f"log-{end}.csv", rows_of(columns, slice(end))))
    held = list(map(read_episode, episodes_in(tmp_path / "demos")))
    assert [lap.outcome for lap in held] == ["finished", "finished"]
    assert [lap.steps for lap in held] == pytest.approx([lap.steps for lap in whole], abs=2)
    assert len(episodes_in(tmp_path / "demos/discarded")) == 2


def test_the_same_driving_is_not_stored_for_another_track_or_in_pieces(tmp_path):
    columns = without(stretch(), "dist", "track")
    imported(save(tmp_path / "log.csv", columns), track="forza")
    with pytest.raises(DriveError, match=r"as other options converted it \(lap on forza"):
        imported(save(tmp_path / "copy.csv", columns), track="aalborg")
    with pytest.raises(DriveError, match="as other options converted it"):
        imported(tmp_path / "copy.csv", track="forza", steps=70)
    assert len(episodes_in(tmp_path / "demos")) == 1


def test_no_stretch_of_a_video_is_taken_twice(tmp_path):
    def take(*stretches_s):
        ledger = Ledger(tmp_path, [], ImportConfig(video))
        ledger.take(video, stretches_s)
        ledger.enter()

    video = tmp_path / "drive.mp4"
    for path in video, tmp_path / "000000.h5":
        path.write_bytes(b"content")
    take((10, 20))
    take((10, 20), (20, 30))
    with pytest.raises(DriveError, match="holds the stretch 25-30 s"):
        take((25, math.inf))
    with pytest.raises(DriveError, match="names twice the stretch 45-50 s"):
        take((40, 50), (45, 60))


def test_drawn_frames_are_what_the_driver_saw(tmp_path):
    with gymnasium.make("Torcs/Lap-v0", traffic=0) as env:
        seen, rows = [env.reset(options={"start": Start("car1-trb1", 330, 3, 20)})[0]], []
        for step in range(31):
            rows.append([*seen[-1]["sensors"], *(action := np.array([0.08 * math.sin(step / 3), 0.3, 0], np.float32))])
            seen.append(env.step(action)[0])
    path = save(tmp_path / "log.csv", dict(zip([*UNITS, "steer", "accel", "brake"], np.transpose(rows), strict=True)))
    (episode,) = imported(path, draw_frames=True)
    real = np.array([each["frame"] for each in seen], float)
    errors = [abs(episode.frames[:-3] - real[later : later + 28]).mean() for later in (0, 3)]
    assert errors[0] < min(5, 0.6 * errors[1])
    assert episode.aux.values == pytest.approx(np.array([each["aux"] for each in seen[:31]]), abs=1e-3)
    assert json.loads(episode.setup)["frames"] == "drawn"
    with pytest.raises(DriveError, match="cannot be drawn: leave --draw-frames out"):
        imported(path, "pass", mode="pass", draw_frames=True)
