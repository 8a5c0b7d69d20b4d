import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recorder.config import RecordConfig
from recorder.episode_file import read_episode
from recorder.loop import drive
from recorder.record import record_demos
from tests.support import spoil_physics
from tools.scripted import trial
from torcs_sim import outline, sensors
from torcs_sim.drivers import KEY_CHOICES, LAP_BEND_GAIN, LAP_STYLES, KeysDriver, ScriptedDriver
from torcs_sim.engine.protocol import Start
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError
from torcs_sim.handling import Handling
from torcs_sim.keyboard import Keys, smooth_keys, steer_limit
from torcs_sim.race import Race, Setup
from torcs_sim.racing_line import racing_line
from torcs_sim.scr.heat import Heat, Rules
from torcs_sim.surroundings import NEAR_CAR, NEAR_EDGE, surroundings
from torcs_sim.tasks import DEFAULT_CAR, TASKS


@pytest.fixture(scope="module")
def race():
    race = Race("g-track-1", None)
    yield race
    race.close()


def read(race, *starts):
    race.start(Setup("g-track-1", [Start(DEFAULT_CAR, *start) for start in starts]))
    dials = sensors.Sensors(race)
    dials.restart()
    return dict(zip(sensors.UNITS, dials.read(), strict=True))


@pytest.mark.parametrize("kind", [ScriptedDriver, KeysDriver])
@pytest.mark.parametrize(("mode", "track"), [("turn", None), ("pass", None), ("turn", "aalborg"), ("pass", "forza")])
def test_scripts_drive_the_style_asked_for(mode, track, kind):
    with TorcsEnv(mode, track, observe="sensors") as env:
        for seed, style in enumerate(TASKS[mode].styles * 4):
            assert drive(env, kind(env, style, np.random.default_rng(seed)), seed).infos[-1]["style"] == style


def test_the_keys_driver_starts_late_and_uses_only_keys():
    with TorcsEnv("turn", observe="sensors") as env:
        driven = drive(env, KeysDriver(env, "inside", np.random.default_rng(0)), 0)
    assert not np.any(driven.actions[:2])
    for seen, action in zip(driven.observations, driven.actions, strict=False):
        assert any(np.allclose(smooth_keys(keys, seen["aux"][3:6], seen["aux"][0]), action) for keys in KEY_CHOICES)


def test_a_turn_down_the_middle_has_no_style():
    with TorcsEnv("turn", observe="sensors") as env:
        driver = ScriptedDriver(env, None, np.random.default_rng(0))
        driver._plan = lambda: (0.0, 18.0)
        last = drive(env, driver, 0).infos[-1]
    assert last["completed"]
    assert "style" not in last


def test_the_script_laps_in_moving_traffic_and_laps_are_timed():
    with TorcsEnv("lap", steps=1600, observe="sensors") as env:
        driven = drive(env, ScriptedDriver(env, None, np.random.default_rng(0)), 0)
        race = env.race
    readings = dict(zip(sensors.UNITS, driven.observations[-1]["sensors"], strict=True))
    assert driven.outcome == "finished"
    assert min(race.covered_m[1:]) > 1500
    assert sum(race.lead_m(index) > 0 for index in range(1, 7)) >= 3
    assert readings["lastLapTime"] == pytest.approx(race.track.length_m / (race.covered_m[0] / 160), rel=0.1)


@pytest.mark.parametrize(
    ("track", "car"),
    [
        ("corkscrew", "car1-ow1"),  # wheelspin
        ("aalborg", "buggy"),  # hairpins between walls, with weak brakes and coarse steering
        ("aalborg", "p406"),  # a weak engine, and a grid that is uphill
        ("ruudskogen", "baja-bug"),  # soft tyres
        ("forza", "car1-stock2"),  # oversteer
        ("ole-road-1", "car2-trb1"),  # bumps
    ],
)
def test_keys_laps_hard_pairs_on_the_asphalt_and_gets_away_from_the_grid(track, car):
    with TorcsEnv("lap", track, observe="sensors") as env:
        for standing in False, True:
            result = trial(env, car, "keys", standing)
            assert result["outcome"] == "finished"
            assert result["past_edge_m"] < 0


def test_the_default_car_is_not_held_back_on_the_default_track(race):
    race.start(Setup("g-track-1", [Start(DEFAULT_CAR, 0, 0, 0)]))
    track, handling = race.track, Handling(race.track, race.specs[0])
    assert handling.slide_share == handling.steering_scale == 1
    for along_m in range(int(track.length_m)):
        assert handling.speed_limit_mps(along_m) > min(46, 1.04 * LAP_BEND_GAIN * track.safe_speed_mps(along_m))
        car = race.cars[0]._replace(along_m=along_m, speed_mps=22, gear=1)  # the most thrust that it asks for
        assert handling.pedals(car, 0.3 + 22 / 60, 0.5) == (0.3 + 22 / 60, 0.5)


def test_the_racing_line_is_wide_before_a_bend_and_tight_in_it(race):
    race.load("g-track-1")
    before, apex = racing_line(race.track)[[1790, 1965]]  # the last bend, a left-hander
    assert before < -0.3
    assert apex > 0.9


def test_two_lap_styles_are_stored_and_differ_in_line_and_pace(tmp_path):
    paths = record_demos(RecordConfig("lap", "keys", 2, 300, traffic=0, seed=0, out=tmp_path, workers=1, styles=2))
    episodes = {episode.style: episode.telemetry for episode in (read_episode(path, ("telemetry",)) for path in paths)}
    racing, touring = (episodes[style] for style in LAP_STYLES)
    assert touring["offset_m"][60:].max() < -2
    assert racing["offset_m"][60:].max() > 3
    assert touring["speed_mps"].max() < 0.9 * racing["speed_mps"].max()


@pytest.mark.parametrize("style", LAP_STYLES)
def test_lap_styles_overtake(style):
    with TorcsEnv("lap", steps=1500, observe="sensors") as env:  # touring is little faster than the traffic
        last = drive(env, KeysDriver(env, style, np.random.default_rng(0)), 0).infos[-1]
    assert last["completed"]
    assert last["overtaken"] >= 1


@pytest.mark.parametrize(
    "settings", [{"mode": "turn"}, {"mode": None}, {"driver": "human"}, {"driver": "robot:bt"}, {"sim": "gym-torcs"}]
)
def test_two_styles_are_refused_where_they_mean_nothing(settings):
    with pytest.raises(DriveError, match="--styles 2 is for scripted laps"):
        RecordConfig(**{"mode": "lap", "driver": "keys", "styles": 2} | settings)


def test_our_geometry_is_the_games_on_every_track(race):
    assert len(race.install.tracks) == 38
    for name in race.install.tracks:
        for along_m in (10, 400, 777):
            race.start(Setup(name, [Start(DEFAULT_CAR, along_m, 2, 0)]))
            car = race.cars[0]
            assert abs(race.track.points(car.along_m, car.offset_m) - complex(car.x_m, car.y_m)) < 0.1, name


def test_splitting_a_step_does_not_change_the_physics(race):
    ends = []
    for split in ([50], [17, 16, 17]):
        read(race, (0, 0, 5))
        for _ in range(60):  # through gear changes
            for part, ticks in enumerate(split):
                race.advance(None if part else (0.001, 0.7, 0), ticks)
        ends.append(race.cars)
    assert ends[0] == ends[1]
    assert ends[0][0].gear > 1


def test_sensors_have_scrs_signs_and_units(race):
    readings = read(race, (20, 2, 10), (50, 0, 10), (15, 6, 10))
    assert readings["trackPos"] == pytest.approx(2 / 7.5, abs=0.01)
    assert [readings["track0"], readings["track18"]] == pytest.approx([5.5, 9.5], abs=0.05)
    assert readings["speedX"] == pytest.approx(36, abs=0.5)
    seen = {name: round(value, 1) for name, value in readings.items() if name.startswith("opp") and value < 200}
    assert seen == pytest.approx({"opponents18": 30.1, "opponents3": 6.4}, abs=0.11)  # ahead, just right; behind left
    race.advance((1, 0, 0))
    dials = sensors.Sensors(race)
    dials.restart()
    assert dials.read()[0] < 0  # a car pointing left of the road has a negative angle


@given(along_m=st.floats(0, 2050), offset_m=st.floats(-7, 7), angle_rad=st.floats(-3, 3))
def test_range_finders_end_on_the_first_edge(race, along_m, offset_m, angle_rad):
    read(race, (0, 0, 0))
    track = race.track
    point = complex(track.points(along_m, offset_m))
    ranges_m = np.array(sensors.RangeFinders(track).measure(point, angle_rad, along_m))
    rays = ranges_m * np.exp(1j * (angle_rad - np.radians(sensors.ANGLES_DEG)))
    middle = track.points(along_m + np.arange(-260, 260, 0.25))
    from_middle_m = np.abs((point + np.linspace(0, 1, 9)[:, None] * rays)[..., None] - middle).min(-1)
    assert from_middle_m.max() < 7.53
    assert from_middle_m[-1, ranges_m < 200] == pytest.approx(7.5, abs=0.03)


def test_more_traffic_than_fits_is_refused():
    with TorcsEnv("lap", "dirt-1", traffic=20, observe="sensors") as env:
        env.task.track.length_m = 500
        with pytest.raises(DriveError, match="at most 10"):
            env.reset()


@given(st.lists(st.builds(Keys, *[st.booleans()] * 4), max_size=30), st.floats(0, 80))
def test_keys_steer_smoothly_within_what_the_speed_allows(presses, speed_mps):
    action, limit = np.zeros(3, np.float32), steer_limit(speed_mps)
    for keys in [*presses, *[Keys()] * 12]:
        before, action = action, smooth_keys(keys, action, speed_mps)
        assert abs(action[0]) <= limit
        assert abs(action[0] - before[0]) <= 0.62 * limit
        assert action[1:].min() >= 0
    assert not action.any()


@pytest.mark.parametrize(
    ("offset_m", "other", "near_car", "near_edge"),
    [
        (0, (160, 0, 30), 0, 0),  # far ahead
        (0, (120, 0, 30), 0, 0),  # 20 m ahead, and as fast
        (0, (120, 0, 15), 1, 0),  # and slow
        (0, (120, 4.5, 15), 0, 0),  # in another lane
        (0, (100, 3, 30), 0.5, 0),  # alongside
        (6.5, (160, 0, 30), 0, 0.5),  # on a road 15 m wide
    ],
)
def test_surroundings_tell_a_near_miss(race, offset_m, other, near_car, near_edge):
    race.start(Setup("g-track-1", [Start(DEFAULT_CAR, 100, offset_m, 30), Start(DEFAULT_CAR, *other)]))
    assert surroundings(race)[[NEAR_CAR, NEAR_EDGE]] == pytest.approx([near_car, near_edge], abs=0.05)


@pytest.mark.parametrize(
    ("other", "range_and_lane"),
    [((106, 4, 20), (0, 6)), ((130, -2, 20), (1, 2)), ((100, 4, 20), None), ((150, 1, 20), None), ((90, 1, 20), None)],
)
def test_the_outline_shows_only_cars_that_the_camera_would(race, other, range_and_lane):
    race.start(Setup("g-track-1", [Start(DEFAULT_CAR, 100, 1, 30), Start(DEFAULT_CAR, *other)]))
    lanes = outline.outline(race)[-2 * len(outline.LANES_M) :].reshape(2, -1)
    assert (np.unravel_index(lanes.argmax(), lanes.shape) if lanes.any() else None) == range_and_lane


def test_physics_that_turn_to_nan_end_an_scr_race(race):
    heat = Heat(race, Rules("g-track-1", DEFAULT_CAR), sensors.ANGLES_DEG, np.random.default_rng(0))
    heat.advance()
    assert not heat.over
    spoil_physics(race)
    heat.advance()
    assert heat.over


def test_physics_that_turn_to_nan_end_only_that_episode():
    with TorcsEnv("lap", traffic=1, observe="outline") as env:
        before, _ = env.reset(seed=0)
        spoil_physics(env.race)
        observation, reward, terminated, _, info = env.step(np.zeros(3))
        assert (reward, terminated, info["outcome"]) == (0, True, "stuck")
        assert np.array_equal(observation["outline"], before["outline"])
        env.reset(seed=0)
        assert env.step(np.zeros(3))[1:3] == (pytest.approx(2, abs=0.6), False)


def test_a_moved_outline_is_that_of_a_car_which_is_there(race):
    rows = []
    for offset_m, speed_mps in (-2, 15), (3, 25):
        race.start(Setup("g-track-1", [Start(DEFAULT_CAR, 900, offset_m, speed_mps)]))
        rows.append(outline.outline(race))
    wanted = rows[1][[outline.OFFSET, outline.ANGLE, outline.SPEED], None]
    assert outline.moved(rows[0][None], *wanted)[0] == pytest.approx(rows[1], abs=0.05)
