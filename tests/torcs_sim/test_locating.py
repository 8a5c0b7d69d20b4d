import numpy as np
import pytest

from tests.scr_logs import drive, noisy, rows_of, without
from torcs_sim.locating import estimate, locate
from torcs_sim.scr.messages import SNAKEOIL_ANGLES_DEG


def steps_of(name="g-track-1", rows=slice(None), **settings):
    track, columns = drive(name, **settings)
    return track, rows_of(rows_of(columns, slice(None, None, 2)), rows)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def true_along_m(readings):
    return readings["distFromStart"][0] + readings["distRaced"] - readings["distRaced"][0]


def test_a_logged_place_is_unwrapped_and_has_our_signs():
    track, readings = steps_of()
    poses = locate(readings, SNAKEOIL_ANGLES_DEG, track, 0.1)
    assert poses.along_m == pytest.approx(true_along_m(readings), abs=0.01)
    assert poses.offset_m == pytest.approx(readings["trackPos"] * track.width_m / 2)
    assert poses.angle_rad == pytest.approx(-readings["angle"])
    assert poses.speed_mps == pytest.approx(readings["speedX"] / 3.6)


@pytest.mark.parametrize("name", ["g-track-1", "aalborg", "e-track-5"])
@pytest.mark.parametrize("lacking", ["distFromStart", "dist"])
def test_range_finders_place_a_lap_though_the_clock_is_off(name, lacking):
    track, readings = steps_of(name)
    poses = locate(without(readings, lacking), SNAKEOIL_ANGLES_DEG, track, 0.096)
    assert rms(poses.along_m - true_along_m(readings)) < 2


def test_part_of_a_lap_is_placed_through_a_trip_onto_the_verge():
    track, readings = steps_of(rows=slice(50, 300), laps=2.0, verge_m=150)
    assert (readings["track9"] == -1).sum() > 5
    poses = locate(without(readings, "dist"), SNAKEOIL_ANGLES_DEG, track, 0.1)
    assert rms(poses.along_m - true_along_m(readings)) < 2


def test_noisy_range_finders_still_place_the_car():
    track, readings = steps_of("aalborg")
    poses = locate(without(noisy(readings), "dist"), SNAKEOIL_ANGLES_DEG, track, 0.1)
    assert rms(poses.along_m - true_along_m(readings)) < 4


def test_what_is_missing_is_derived():
    track, readings = steps_of()
    whole = locate(readings, SNAKEOIL_ANGLES_DEG, track, 0.1)
    derived = locate(without(readings, "trackPos", "angle", "speed"), SNAKEOIL_ANGLES_DEG, track, 0.1)
    assert rms(derived.offset_m - whole.offset_m) < 0.5
    assert rms(derived.angle_rad - whole.angle_rad) < 0.05
    assert rms(derived.speed_mps - whole.speed_mps) < 1


def test_readings_that_cannot_place_the_car_give_none():
    track, readings = steps_of()
    for columns in (without(readings, "dist", "track"), without(readings, "dist", "speed"), {}):
        assert locate(columns, SNAKEOIL_ANGLES_DEG, track, 0.1) is None
    track, on_a_straight = steps_of("forza", slice(150, 165), laps=0.1)
    assert locate(without(on_a_straight, "dist"), SNAKEOIL_ANGLES_DEG, track, 0.1) is None


def test_another_track_does_not_fit():
    (track, readings), (other, _) = steps_of(), steps_of("aalborg")
    readings = without(readings, "dist")
    assert estimate(readings, SNAKEOIL_ANGLES_DEG, track, 0.1).misfit < 0.2
    assert estimate(readings, SNAKEOIL_ANGLES_DEG, other, 0.1).misfit > 0.6
    assert locate(readings, SNAKEOIL_ANGLES_DEG, other, 0.1) is None
