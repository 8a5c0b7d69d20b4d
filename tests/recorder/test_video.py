from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate import DriveError, ImportConfig, import_demos, read_episode


def write_video(path, times_ms, picture_of=lambda number: np.full((48, 64, 3), 8 * number, np.uint8), rotation=0):
    """By default, a frame's brightness gives its number."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", options={"crf": "1"})
        stream.cctx.height, stream.cctx.width = picture_of(0).shape[:2]
        stream.cctx.time_base = stream.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(picture_of(number))
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def imported(path, **settings):
    return [read_episode(each) for each in import_demos(ImportConfig(path, path.parent / "demos", **settings))]


def numbers(episode):
    return (episode.frames.mean((1, 2, 3)) / 8).round().astype(int).tolist()


@given(
    gaps_ms=st.lists(st.sampled_from([10, 30, 50, 100, 240]), min_size=10, max_size=25),
    suffix=st.sampled_from([".mp4", ".MKV"]),
)
def test_each_step_gets_the_frame_that_was_on_the_screen(tmp_path_factory, gaps_ms, suffix):
    times_ms = np.cumsum([0, *gaps_ms]).tolist()
    (episode,) = imported(write_video(tmp_path_factory.mktemp("video") / f"drive{suffix}", times_ms))
    assert numbers(episode) == (np.searchsorted(times_ms, range(0, times_ms[-1] + 1, 100), "right") - 1).tolist()
    assert (episode.actions, episode.aux) == (None, None)


def test_time_ranges_are_cut_into_episodes(tmp_path):
    episodes = imported(write_video(tmp_path / "a.mp4", range(0, 3000, 100)), time=("0.2-0.9", "0:02.7-"), steps=3)
    assert list(map(numbers, episodes)) == [[2, 3, 4, 5], [5, 6, 7, 8], [27, 28, 29]]


def test_the_rotation_tag_comes_before_the_crop(tmp_path):
    upright = np.zeros((96, 128, 3), np.uint8)
    upright[:48, 64:] = 200
    path = write_video(tmp_path / "a.mp4", [0, 100], lambda _: np.rot90(upright, -1).copy(), rotation=90)
    assert imported(path, crop=(68, 0, 60, 44))[0].frames.min() > 180


@pytest.mark.parametrize(
    ("times_ms", "settings", "complaint"),
    [
        ([0, 40], {}, "less than one step"),
        ([0, 100], {"time": ("5-9",)}, "less than one step of 0.1 s from 5 to 9 s"),
        ([0, 100], {"time": ("9-5",)}, "not a stretch"),
        ([0, 100], {"crop": (10, 0, 60, 40)}, "outside .* 64×48"),
        ([0, 10**7], {}, "stands still"),
        (None, {}, "is no video"),
    ],
)
def test_bad_videos_are_refused_and_nothing_is_written(tmp_path, times_ms, settings, complaint):
    (path := tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile b.mp4\n")
    write_video(tmp_path / "b.mp4", [0, 100, 200])
    with pytest.raises(DriveError, match=complaint):
        imported(write_video(path, times_ms) if times_ms else path, **settings)
    assert not (tmp_path / "demos").exists()
