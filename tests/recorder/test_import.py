"""Each format is written here as its own source writes it."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import cv2
import gymnasium
import minari
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drive_imitate as di
from recorder.episode_file import read_episode
from recorder.folder import DemoFolder, episodes_in, task_of
from recorder.importing.udacity import read_numbers
from tests.support import noise_episode, refusal
from torcs_sim.errors import DriveError


def imported(source, **settings):
    out = source.parent / f"from-{source.name}"
    return [read_episode(path) for path in di.import_demos(di.ImportConfig(source, out, **settings))]


def text(rows, separator=",", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


def save(path, content):
    path.write_bytes(content.encode())
    return path


def picture(path, width, height, left_m):
    """Blue above and red below, with a white line that moves with the car."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[: height // 2, :, 0] = pixels[height // 2 :, :, 2] = 255
    pixels[:, int(width * (0.5 + 0.1 * left_m)) :][:, :8] = 255
    path.parent.mkdir(exist_ok=True, parents=True)
    cv2.imwrite(str(path), pixels)


def udacity_rows(folder, count=46, side=lambda row: 0):
    rows = []
    for row in range(count):
        name = (datetime(2017, 1, 1, 9, 59, 59) + timedelta(seconds=row / 15)).strftime("%Y_%m_%d_%H_%M_%S_%f")[:-3]
        picture(folder / f"IMG/center_{name}.jpg", 320, 160, side(row))
        images = [rf"C:\Users\A. Driver\IMG\{camera}_{name}.jpg" for camera in ("center", "left", "right")]
        rows.append([*images, ("0.15", "-1", "0")[row // 3 % 3], ("1", "0.1")[row % 2], "0", "30.19"])
    return rows


def test_udacitys_log_is_read_with_or_without_a_header_and_in_any_country(tmp_path, capsys):
    rows = udacity_rows(tmp_path)
    (plain,) = imported(save(tmp_path / "driving_log.csv", text(rows)))
    assert (plain.steps, task_of(plain).track, plain.select("aux", ["velocity_x"])[0, 0]) == (
        30,
        None,
        pytest.approx(13.496, abs=1e-3),
    )
    assert plain.actions.values[[0, 2], 0].tolist() == pytest.approx([-0.15, 1])
    assert plain.frames[0, [5, -5], 20].argmax(1).tolist() == [2, 0]
    commas = [[*row[:3], *(cell.replace(".", ",") for cell in row[3:])] for row in rows]
    for name, content in {
        "header": "center,left,right,steering,throttle,brake,speed\n" + text(rows, ", ").replace("\\", "/"),
        "commas": text(commas),
        "spreadsheet": "My drive\n\n" + text(commas, ";", "\r\n").upper(),
    }.items():
        imported(save(tmp_path / f"{name}.csv", content))
        assert (tmp_path / f"from-{name}.csv/000000.h5").read_bytes() == (
            tmp_path / "from-driving_log.csv/000000.h5"
        ).read_bytes()

    images = sorted((tmp_path / "IMG").iterdir())
    images[3].unlink()
    images[30].write_bytes(b"not a picture")
    assert [each.steps for each in imported(save(tmp_path / "damaged.csv", text(rows)[:-16]))] == [19, 8]
    said = capsys.readouterr().err
    assert f"line 4: its image {images[3].name} is missing" in said
    assert f"line 31: {images[30].name} cannot be decoded" in said
    assert "line 46: the row is cut off" in said


@given(st.integers(-100, 100), st.integers(-100, 100), st.integers(1, 3019).filter(lambda speed: speed % 100))
def test_numbers_split_at_their_decimal_commas_are_never_misread(steering, pedal, speed):
    values = [steering / 100, max(pedal, 0) / 100, max(-pedal, 0) / 100, speed / 100]
    assert values in read_numbers(",".join(f"{value:g}" for value in values).replace(".", ",").split(","))


def test_styles_are_found_in_data_whose_simulator_is_not_here(tmp_path, monkeypatch):
    rows = udacity_rows(tmp_path / "drive", 181, side=lambda row: 3 * (-1) ** (row // 30) * min(1, row % 30 / 5))
    save(tmp_path / "drive/driving_log.csv", text(rows))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCS_LIB_DIR", "/nowhere")
    di.import_demos(di.ImportConfig(tmp_path / "drive", steps=20))
    di.train_driver(di.TrainConfig(out=tmp_path / "run"))
    di.label(di.LabelConfig(tmp_path / "run"))
    codes = [line.split(",")[3] for line in (tmp_path / "labels.csv").read_text().splitlines()[1::20]]
    assert codes in (list("010101"), list("101010"))
    page = (tmp_path / "run/report.html").read_text()
    assert (page.count("<video"), page.count("3 of the demonstrations: 49 km/h")) == (2, 2)
    with pytest.raises(DriveError, match="with --track"):
        di.replay_laps(di.ReplayConfig(tmp_path / "run", video=tmp_path / "laps.mp4"))


def test_a_tub_loses_only_its_deleted_and_damaged_records(tmp_path, capsys):
    tub, records = tmp_path / "data/tub_1", []
    for index in range(130):
        picture(image := tub / f"images/{index}_cam_image_array_.jpg", 160, 120, 0)
        controls = {"user/angle": 0.25, "user/throttle": -0.5, "user/mode": "user" if index < 120 else "local"}
        records.append({"_index": index, "_timestamp_ms": 50 * index, "cam/image_array": image.name, **controls})
    (tub / "images/119_cam_image_array_.jpg").write_bytes(b"")
    save(tub / "catalog_0.catalog", "".join(json.dumps(each) + "\n" for each in records)[:-30])
    lists = {"paths": ["catalog_0.catalog"], "current_index": 130, "max_len": 1000, "deleted_indexes": [*range(41, 60)]}
    save(tub / "manifest.json", "\n".join(map(json.dumps, [["cam/image_array"], ["image_array"], {}, {}, lists])))
    first, second = imported(tub.parent, forward="positive")
    assert (first.steps, second.steps, first.actions.values[0].tolist()) == (20, 29, [-0.25, 0, 0.5])
    assert first.frames[0, 30, 20, 2] > 240 < first.frames[0, 40, 20, 0]  # the horizon, with the top cut off
    said = capsys.readouterr().err
    for why in ("42 to 60: deleted", "120: its image 119_cam_image_array_.jpg is empty", "121 to 129: driven by a"):
        assert why in said
    assert "catalog_0.catalog, line 130: the record is cut off" in said
    with pytest.raises(DriveError, match="as other options converted it"):
        imported(tub.parent, forward="negative")


def test_the_infogail_authors_file_comes_back_in_our_units(tmp_path):
    source = noise_episode(199)
    aux, actions = source.aux.values, np.vstack([source.actions.values, [0, 0, 0]])
    theirs = np.hstack([aux[:, 9:] / 200, aux[:, :3] * 3.6 / 200, aux[:, 6:9], aux[:, 3:6]])
    np.savez_compressed(tmp_path / "demo.npz", imgs=source.frames, auxs=theirs, actions=actions)
    _, second = imported(tmp_path / "demo.npz", mode="pass")
    assert task_of(second)[:5] == ("pass", 0.1, "street-1", "car1-trb1", 1)
    assert np.array_equal(second.frames, source.frames[100:])
    assert second.aux.values == pytest.approx(aux[100:], abs=1e-6)
    assert second.actions.values == pytest.approx(actions[100:-1])

    np.savez(tmp_path / "pickled.npz", imgs=source.frames, auxs=theirs, actions=actions, extra=np.array([{}]))
    assert "pickled objects" in refusal("drive-imitate import pickled.npz", tmp_path)
    np.savez(tmp_path / "scaled.npz", imgs=source.frames[:2] / 255, auxs=theirs[:2], actions=actions[:2])
    with pytest.raises(DriveError, match="save them as uint8"):
        imported(tmp_path / "scaled.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "demo.npz").read_bytes()[:5000])
    with pytest.raises(DriveError, match="damaged"):
        imported(tmp_path / "cut.npz")


def test_minari_reads_what_we_export_and_it_comes_back_whole(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    episodes = [read_episode(path) for path in episodes_in(project / "demos/turn")[:2]]
    episodes[1] = replace(episodes[1], outcome="collision", terminated=True, corrected=np.arange(60) > 9)
    paths = list(map(DemoFolder(tmp_path / "turn").add, episodes))
    out = di.export(di.ExportConfig(tmp_path / "turn"))
    first, second = dataset = minari.load_dataset("turn-v0")
    assert np.array_equal(first.observations["frame"], episodes[0].frames)
    assert first.rewards.sum() == pytest.approx(episodes[0].telemetry["distance_m"][-1])
    assert (dataset.total_steps, first.truncations[-1], second.terminations[-1]) == (120, True, True)
    again = di.import_demos(di.ImportConfig(out))
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in paths]


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the author and the like, which Minari would have us name
def test_a_dataset_that_minari_made_of_our_environment_is_imported(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for name, env in {
        "pass-v0": gymnasium.make("Torcs/Pass-v0", track="forza", steps=3),
        "other-v0": gymnasium.make("Pendulum-v1"),
    }.items():
        with env:
            seen = [env.reset(seed=0)[0], *(env.step(env.action_space.high)[0] for _ in range(3))]
            observations = {key: [row[key] for row in seen] for key in seen[0]} if name == "pass-v0" else seen
            ends = {"terminations": [False] * 3, "truncations": [False, False, True], "rewards": [1.0] * 3}
            buffer = minari.data_collector.EpisodeBuffer(
                observations=observations, actions=[env.action_space.high] * 3, **ends
            )
            minari.create_dataset_from_buffers(name, [buffer], env)
    (episode,) = imported(tmp_path / "pass-v0")
    assert (task_of(episode)[:3], episode.outcome, len(episode.frames)) == (("pass", 0.1, "forza"), "finished", 4)
    assert "stored as JPEG" in capsys.readouterr().err
    (other,) = imported(tmp_path / "other-v0")
    assert (other.mode, other.state.values.shape, other.actions.values.tolist()) == ("Pendulum-v1", (4, 3), [[2]] * 3)


def test_what_is_no_recording_gets_one_line(tmp_path):
    assert "there is no nothing.csv" in refusal("drive-imitate import nothing.csv", tmp_path)
    assert "a DonkeyCar tub" in refusal("drive-imitate import .", tmp_path)
