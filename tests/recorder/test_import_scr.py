"""SCR logs as clients write them, and as people save them."""

import json
import re

import numpy as np
import pytest

from recorder.episode_file import fingerprint, read_episode
from recorder.folder import task_of
from recorder.importing.scr_columns import match_heading
from tests.recorder.test_import import imported, save, text
from tests.support import refusal, succeed
from torcs_sim.errors import DriveError
from torcs_sim.scr.messages import compose

ANGLES_DEG = np.arange(-90, 91, 10)
HEADINGS = ["curLapTime", "speedX", "trackPos", *(f"track_{index}" for index in range(19)), "steer", "accel", "brake"]


def scr_rows(count=151):
    """Three seconds down the middle of a straight."""
    ranges_m = np.minimum(200, 6 / np.abs(np.sin(np.radians(ANGLES_DEG))).clip(1e-9))
    rows = [[0.02 * row, 72 + row / 8, 0.125, *ranges_m, row / 1000, 0.5, 0] for row in range(count)]
    return [HEADINGS, *([f"{value:g}" for value in row] for row in rows)]


def test_an_scr_log_is_resampled_and_says_what_it_lacks(tmp_path, capsys):
    (episode,) = imported(save(tmp_path / "log.csv", text(scr_rows())), track="forza", car="p406")
    assert (episode.steps, episode.dt_s, task_of(episode)[:5]) == (30, 0.1, ("lap", 0.1, "forza", "p406", 0))
    assert episode.select("sensors", ["speedX"])[:3, 0] == pytest.approx([72, 72.625, 73.25])
    assert episode.actions.values[:2] == pytest.approx(np.array([[0.002, 0.5, 0], [0.007, 0.5, 0]]))
    assert episode.angles_deg == tuple(ANGLES_DEG)
    assert episode.telemetry["distance_m"][-1] == pytest.approx(3 * 81.375 / 3.6)
    assert "Not in the log: angle, damage" in capsys.readouterr().err


def records(rows):
    return [
        {
            "state": {"curLapTime": row[0], "speedX": row[1], "trackPos": row[2], "track": row[3:22]},
            "action": dict(zip(HEADINGS[22:], row[22:], strict=True)),
        }
        for row in np.array(rows[1:], float).tolist()
    ]


VARIATIONS = {
    "semicolons and decimal commas": lambda rows: text(rows, ";").replace(".", ","),
    "tabs": lambda rows: text(rows, "\t"),
    "spaces": lambda rows: text(rows, "  "),
    "spaces after commas": lambda rows: text(rows, ", "),
    "quotes and decimal commas": lambda rows: text([[f'"{cell}"' for cell in row] for row in rows]).replace(".", ","),
    "Windows, with a mark": lambda rows: "\ufeff" + text(rows, ending="\r\n"),
    "old Macs": lambda rows: text(rows, ending="\r"),
    "capitals": lambda rows: text([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "prefixes": lambda rows: text([[f"scr.{cell}" for cell in rows[0]], *rows[1:]]),
    "from 1": lambda rows: text([[*rows[0][:3], *(f"Track #{n + 1}" for n in range(19)), *rows[0][22:]], *rows[1:]]),
    "other units": lambda rows: text(
        [[row[0], f"{float(row[1]) / 3.6:.12f}" if n else "Speed (m/s)", *row[2:]] for n, row in enumerate(rows)]
    ),
    "a target beside the speed": lambda rows: text(
        [[*row, "9" if n else "target_speed"] for n, row in enumerate(rows)]
    ),
    "a title and blank rows": lambda rows: "My best lap; speed, track\n\n" + text(rows, ending="\n,,,\n\n"),
    "trailing separators": lambda rows: text(rows, ending=",\n"),
    "a repeated header": lambda rows: text([*rows[:50], rows[0], *rows[50:]]),
    "a list in a cell": lambda rows: text(
        [[*row[:3], f'"[{", ".join(row[3:22])}]"' if n else "track", *row[22:]] for n, row in enumerate(rows)]
    ),
    "a list without quotes": lambda rows: text(
        [[*row[:3], f"({', '.join(row[3:22])})" if n else "track", *row[22:]] for n, row in enumerate(rows)]
    ),
    "a list between bars": lambda rows: text(
        [[*row[:3], "|".join(row[3:22]) if n else "track_data", *row[22:]] for n, row in enumerate(rows)]
    ),
    "NumPy's numbers in a list": lambda rows: text(
        [[*row[:3], str(list(np.float64(row[3:22]))) if n else "track", *row[22:]] for n, row in enumerate(rows)]
    ),
    "names of the track and car": lambda rows: text(
        [["g-track-1", '"a, b"', *row] if n else ["track", "car", *row] for n, row in enumerate(rows)]
    ),
    "a blank last column": lambda rows: text([[*row, "" if n else "damage"] for n, row in enumerate(rows)]),
    "angles for headings": lambda rows: text(
        [[*rows[0][:3], *(f"track{a:+}" for a in ANGLES_DEG), *rows[0][22:]], *rows[1:]]
    ),
    "milliseconds": lambda rows: text([rows[0], *([str(20 * n), *row[1:]] for n, row in enumerate(rows[1:]))]),
    "JSON lines": lambda rows: "\n".join(map(json.dumps, records(rows))),
    "SCR's messages": lambda rows: "".join(
        f"{compose({name: np.atleast_1d(each) for name, each in part.items()})}\n"
        for record in records(rows)
        for part in record.values()
    ),
    "one heading over a sensor's cells": lambda rows: text([[*rows[0][:3], "track", *rows[0][22:]], *rows[1:]]),
    "numbers as text in JSON": lambda rows: "\n".join(
        re.sub(r"\d[\d.]*", r'"\g<0>"', json.dumps(record)) for record in records(rows)
    ),
    "no actions in the countdown": lambda rows: text(
        [rows[0], *[["-0.5", *rows[1][1:22], "", "", ""]] * 49, *rows[1:]]
    ),
    "a heading short": lambda rows: text([(row[22:] + row[:22])[: 25 if n else 24] for n, row in enumerate(rows)]),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return list(map(fingerprint, imported(save(tmp_path_factory.mktemp("clean") / "log.csv", text(scr_rows())))))


@pytest.fixture
def unchecked(monkeypatch):
    """Reading text needs no game, and starting one would take most of the time."""
    monkeypatch.setenv("TORCS_LIB_DIR", "/nowhere")


@pytest.mark.parametrize("variation", VARIATIONS)
def test_a_log_as_people_save_it_gives_the_same_demonstrations(tmp_path, clean, unchecked, variation):
    assert list(map(fingerprint, imported(save(tmp_path / "saved.csv", VARIATIONS[variation](scr_rows()))))) == clean


def test_json_is_read_in_any_shape_and_other_json_is_no_log(tmp_path, clean, unchecked, capsys):
    steps = [record["state"] | record["action"] for record in records(scr_rows())]
    for name, content in {
        "list.json": json.dumps(steps, indent=1),
        "within.json": json.dumps({"track": "forza", "laps": [{"steps": steps}]}),
        "columns.json": json.dumps({key: [step[key] for step in steps] for key in steps[0]}),
        "cut.jsonl": "\r\n".join(map(json.dumps, [*steps, steps[0]]))[:-9],
    }.items():
        (folder := tmp_path / name.replace(".", "-")).mkdir()
        save(folder / name, content)
        save(folder / "settings.json", json.dumps({"track": "forza", "steer": 1, "accel": 1, "gear": 2}))
        assert list(map(fingerprint, imported(folder))) == clean
    assert "cut.jsonl, line 152: the record is cut off" in capsys.readouterr().err
    with pytest.raises(DriveError, match="is not whole JSON"):
        imported(save(tmp_path / "cut.json", json.dumps(steps)[:-9]))


@pytest.mark.parametrize(
    ("heading", "name", "number"),
    [
        ("Wheel_#2_Spin", "wheelSpinVel", 2),
        ("opponents[35]", "opponents", 35),
        ("SENSORSPEEDY", "speedY", None),
        ("steering_angle", "steer", None),
        ("Z (Altitude)", "z", None),
        ("accelCmd", "accel", None),
        ("Last Lap Time", "lastLapTime", None),
        ("x_speed_kmh", "speedX", None),
        ("position on track", "trackPos", None),
        ("target_steer", "steer", None),
        ("Speed (km/h)", "speedX", None),
    ],
)
def test_headings_are_matched_however_they_are_spelt(heading, name, number):
    assert match_heading(heading)[:2] == (name, number)


@pytest.mark.parametrize(
    ("cell", "steer"), [("(0.25)", -0.25), ("0.25-", -0.25), ("[0.25]", 0.25), ('"(0.25,)"', 0.25)]
)
def test_brackets_keep_a_numbers_sign_and_size(tmp_path, unchecked, cell, steer):
    rows = [HEADINGS, *([*row[:22], cell, *row[23:]] for row in scr_rows()[1:])]
    (episode,) = imported(save(tmp_path / "log.csv", text(rows)))
    assert episode.actions.values[:, 0] == pytest.approx(steer)


def test_an_option_of_another_format_is_refused(tmp_path):
    with pytest.raises(DriveError, match="leave --forward out"):
        imported(save(tmp_path / "log.csv", text(scr_rows())), forward="negative")


def test_nothing_is_dropped_in_silence(tmp_path, capsys):
    rows = [[*row, "x" if number else "mood"] for number, row in enumerate(scr_rows(400))]
    rows[0][22], rows[100][1], rows[-1] = "wheel", "fast", rows[-1][:7]
    rows[50][24:] = "", ""
    for row in rows[200:230]:
        row[2] = "1.5"
    path = save(tmp_path / "log.csv", text(rows))
    with pytest.raises(DriveError, match=r"log.csv, line 1: no column is called steer: .* --column steer=NAME"):
        imported(path)
    assert [each.steps for each in imported(path, column=("steer=Wheel",), mode="turn")] == [39, 33]
    said = capsys.readouterr().err
    for line, why in [
        ("line 1", "the column 'mood' holds no numbers"),
        ("line 51", "its brake is blank"),
        ("line 101", "its speedX is 'fast'"),
        ("lines 201 to 230", "off the road"),
        ("line 401", "the row has 7 cells"),
    ]:
        assert f"{path}, {line}: {why}" in said


def test_a_folder_without_headings_is_imported_once(tmp_path):
    (tmp_path / "logs").mkdir()
    for first, end in (1, 61), (101, 211):
        save(tmp_path / f"logs/{first}.csv", "My run, number 4\n" + text(scr_rows(211)[first:end]))
    words = "drive-imitate import logs --column speedX=2 --column track=4-22 --column steer=23 --column accel=24"
    words += f" --angles {' '.join(map(str, ANGLES_DEG - 1))} --row-s 0.02"
    assert "Wrote 2 episodes;" in succeed(words, tmp_path).stderr
    save(tmp_path / "logs/more.txt", text(scr_rows()[1:]))
    said = succeed(words, tmp_path).stderr
    assert "passed over 2" in said
    assert "more.txt is not a .csv file" in said
    assert "as other options converted it" in refusal(f"{words}1", tmp_path)
    assert read_episode(tmp_path / "demos/logs/000000.h5").angles_deg[0] == -91


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: text(rows).replace("accel", "Steer"), "both 'steer' and 'Steer' could be steer"),
        (lambda rows: text(rows).replace(".", ","), "if its numbers have decimal commas"),
        (lambda rows: text([rows[0], *([*row[:3], *["0.5"] * 19, *row[22:]] for row in rows[1:])]), "not in metres"),
        (lambda rows: text([rows[0], *([*row[:3], *["9"] * 19, *row[22:]] for row in rows[1:])]), "with --angles"),
        (lambda rows: text(rows).replace(",0.5,", ",50,"), "accel is often far past 1"),
        (lambda rows: text(rows).replace("curLapTime", "timestamp"), "how far apart its rows are: give --row-s"),
        (lambda rows: text([rows[0], *([*row[:-1], ""] for row in rows[1:])]), "its brake is blank, as in most rows"),
        (lambda rows: text(rows[1:]), "has no headings: name its columns by position"),
        (lambda rows: text([rows[0], *([str(2 * n), *row[1:]] for n, row in enumerate(rows[1:]))]), "2 s apart"),
        (lambda rows: text(rows[:20]), "less than 1 s"),
        (lambda rows: text(rows[:1]), "no rows of numbers"),
        (lambda rows: "", "no rows of numbers"),
        (lambda rows: "\0".join(text(rows)), "not UTF-8"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(tmp_path, change, message):
    with pytest.raises(DriveError, match=message):
        imported(save(tmp_path / "log.csv", change(scr_rows())))
    assert not list(tmp_path.glob("*/*.h5"))
