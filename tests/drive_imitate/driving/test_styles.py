"""Finding the styles of laps among spins, crashes, pieces and copies."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drive_imitate as di
from drive_imitate.driving.laps import read_lap
from drive_imitate.driving.profiles import PACE, profile_of
from drive_imitate.driving.state import ALONG, SIZE, SPEED
from drive_imitate.driving.styles import find_styles
from drive_imitate.training.resolve import resolve
from drive_imitate.training.stages import DiscoverLaps
from drive_imitate.training.world import load
from recorder.episode import Episode, Table
from recorder.folder import DemoFolder
from tests.drive_imitate.support import hyper_with
from torcs_sim.race import Race

COLUMNS = "distFromStart", "trackPos", "angle", "speedX"
QUICK, SLOW = (40, 0.3), (30, -0.3)  # m/s, and half widths


@pytest.fixture(scope="module")
def track():
    with closing(Race("g-track-1", None)) as race:
        return race.track


def lap(track, style, seed, share=1.0, first_m=0.0, spin_s=None):
    """Made-up sensors of a steady lap. After a spin, it stands for 6 s and gets going again."""
    rng, (speed_mps, side) = np.random.default_rng(seed), style
    speeds_mps, angles = np.full(2000, speed_mps * rng.normal(1, 0.01)), np.zeros(2000)
    if spin_s:
        speeds_mps[(at := 10 * spin_s) : at + 110] *= np.linspace(-1.2, 1, 110).clip(min=0)
        angles[at : at + 40] = 2.5
    along_m = np.cumsum(speeds_mps) / 10
    sides = side + 0.1 * np.sin(along_m / 100 + rng.uniform(0, 6))
    rows = np.column_stack([(first_m + along_m) % track.length_m, sides, angles, 3.6 * speeds_mps])
    sensors = Table(rows[along_m <= share * track.length_m], dict.fromkeys(COLUMNS, ""))
    setup = json.dumps({"track": track.name, "car": "car1-trb1", "traffic": 0})
    return Episode("lap", 0.1, "imported", "finished", False, setup=setup, sensors=sensors)


def found(episodes, folder, **settings):
    for episode in episodes:
        DemoFolder(folder).add(episode)
    plan = resolve(di.TrainConfig((folder,), **settings))
    with load(plan) as training:
        DiscoverLaps(training).begin()
        laps, codes = zip(*training.world.laps, strict=True)
        return SimpleNamespace(laps=laps, codes=codes, styles=training.world.styles, space=training.policy.codes)


def test_spins_pieces_and_copies_neither_spoil_a_style_nor_become_one(track, tmp_path, capsys):
    good = [lap(track, style, seed) for seed, style in enumerate([SLOW, QUICK] * 3)]
    rounded = replace(good[0], sensors=Table(good[0].sensors.values.round(3), good[0].sensors.units))
    odd = [lap(track, QUICK, 10, spin_s=20), lap(track, QUICK, 11, share=0.2), lap(track, (6, 0), 12, share=0.1)]
    clean, mixed = (
        found(good, tmp_path / "clean", latent=2),
        found(good + odd + [rounded] * 4, tmp_path / "mixed", latent=2),
    )
    assert np.array_equal(mixed.styles.profiles, clean.styles.profiles, equal_nan=True)
    assert mixed.styles.lap_times_s[:, 1] == pytest.approx(track.length_m / np.array([40, 30]), rel=0.02)
    assert [code.argmax() for code in mixed.codes] == [1, 0] * 3 + [0, 0]
    assert np.concatenate(mixed.laps[6].pieces)[:, SPEED].min() > 38
    said = capsys.readouterr().err
    assert "4 episodes already seen" in said
    assert "off the road in 1 episode: 000006.h5" in said
    assert "1 episode like no style: 000008.h5" in said


def test_styles_are_found_from_parts_of_laps_and_their_number_too(track, tmp_path):
    parts = [lap(track, style, seed, 0.6, 170 * seed) for seed, style in enumerate([SLOW, QUICK] * 6)]
    assert [code.tolist() for code in found(parts, tmp_path, latent="auto").codes] == [[0, 1], [1, 0]] * 6


def test_a_short_track_has_its_styles_beside_a_long_one(track, tmp_path):
    with closing(Race("e-track-2", None)) as race:
        assert race.track.length_m > 2 * track.length_m
    laps = [lap(each, style, seed) for each in (race.track, track) for seed, style in enumerate([SLOW, QUICK] * 2)]
    data = found(laps, tmp_path, latent=2)
    assert [code.argmax() for code in data.codes] == [1, 0] * 4
    assert data.styles.at(1, np.array([500]))[:, PACE, 0] == pytest.approx([40, 30], rel=0.03)


def test_copies_do_not_count_towards_the_laps_that_codes_need(track, tmp_path):
    with pytest.raises(di.DriveError, match="needs 2 episodes, and only 1"):
        found([lap(track, QUICK, 0)] * 3, tmp_path, latent=2)


def test_a_code_that_gets_no_lap_is_reported_and_never_drawn(track, tmp_path, capsys):
    """These two differ only in how long they stand before they go."""
    first = lap(track, QUICK, 0)
    rows = first.sensors.values
    waits = [np.vstack([np.tile(rows[0] * [1, 1, 1, 0], (steps, 1)), rows]) for steps in (5, 9)]
    data = found([replace(first, sensors=Table(each, first.sensors.units)) for each in waits], tmp_path, latent=2)
    assert "Code 1 is empty" in capsys.readouterr().err
    assert data.space.evenly.draw(6, np.random.default_rng(0)).sum(0).tolist() == [6, 0]


def test_a_standing_start_is_no_style(track):
    def launched(style, seed):
        episode = lap(track, style, seed)
        episode.sensors.values[:60, 3] *= np.linspace(0, 1, 60)
        return episode

    episodes = [
        make((40, side), seed)
        for seed, side in enumerate([0.02, -0.02] * 2)
        for make in (launched, lambda *each: lap(track, *each))
    ]
    laps = [read_lap(Path(), each, [(0, each.steps)], [track], SIZE) for each in episodes]
    _, codes = find_styles(laps, np.array([track.length_m]), hyper_with())
    assert codes[::2] == codes[1::2]


@given(st.floats(0, 5000), st.floats(50, 2500), st.floats(5, 80))
def test_a_profile_covers_just_the_places_driven_wherever_they_wrap(first_m, length_m, speed_mps):
    states = np.zeros((200, SIZE))
    states[:, ALONG], states[:, SPEED] = np.linspace(first_m, first_m + length_m, 200), speed_mps
    paces = profile_of([states], np.array([2000.0]), is_launched=False)[PACE]
    assert np.isfinite(paces).sum() == pytest.approx(min(200, length_m / 10), abs=1.01)
    assert paces[np.isfinite(paces)] == pytest.approx(speed_mps)
