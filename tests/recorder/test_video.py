from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate import DriveError, ImportConfig, import_demos, read_episode
from recorder.folder import episodes_in


def write_video(
    path, times_ms, picture_of=lambda number: np.full((48, 64, 3), 8 * number, np.uint8), turn=(), pixel_width=1, crf=1
):
    """By default, a frame's brightness gives its number."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", options={"crf": str(crf), "preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = picture_of(0).shape[:2]
        stream.cctx.time_base = stream.time_base = Fraction(1, 1000)
        stream.cctx.sample_aspect_ratio = Fraction(pixel_width)
        if turn:
            stream.set_display_rotation(*turn)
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


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_turns_mirrors_and_wide_pixels_come_before_the_crop(tmp_path, degrees, mirrored):
    upright = np.zeros((96, 128, 3), np.uint8)
    upright[:48, 64:] = 200
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90)[:, ::2].copy()
    path = write_video(tmp_path / "a.mp4", [0, 100], lambda _: stored, turn=(degrees, mirrored), pixel_width=2)
    assert imported(path, crop=(68, 0, 60, 44))[0].frames.min() > 180


def test_cuts_and_freezes_are_not_taken_for_driving(project, tmp_path, capsys):
    a, b, c = (read_episode(path).frames for path in episodes_in(project / "demos/turn")[:3])
    frames = [*a, *b[:31], *[b[30]] * 20, *b[31:], *c[:5], *a[20:51]]
    times_ms = [100 * number + 10**7 * (number > 162) for number in range(len(frames))]  # and the recorder stalls
    episodes = imported(write_video(tmp_path / "a.mp4", times_ms, frames.__getitem__, crf=23))
    for episode, drive in zip(episodes, (a, b[:30], b[31:], a[20:35], a[36:51]), strict=True):
        assert episode.steps == len(drive) - 1
        assert np.abs(episode.frames - drive.astype(float)).mean() < 6
    said = capsys.readouterr().err
    for what in ("6.0 to 6.1 s: a cut", "9.0 to 11.2 s: the picture stands still", "14.2 to 14.7 s: a cut, and less"):
        assert what in said


def test_a_video_that_only_stands_still_is_refused(tmp_path):
    with pytest.raises(DriveError, match="stands still"):
        imported(write_video(tmp_path / "a.mp4", [0, 10**7]))


@pytest.mark.parametrize(
    ("times_ms", "settings", "complaint"),
    [
        ([0, 40], {}, "less than one step"),
        ([0, 100], {"time": ("5-9",)}, "less than one step of 0.1 s from 5 to 9 s"),
        ([0, 100], {"time": ("9-5",)}, "not a stretch"),
        ([0, 100], {"crop": (10, 0, 60, 40)}, "outside .* 64×48"),
        (None, {}, "is no video"),
    ],
)
def test_bad_videos_are_refused_and_nothing_is_written(tmp_path, times_ms, settings, complaint):
    (path := tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile b.mp4\n")
    write_video(tmp_path / "b.mp4", [0, 100, 200])
    with pytest.raises(DriveError, match=complaint):
        imported(write_video(path, times_ms) if times_ms else path, **settings)
    assert not (tmp_path / "demos").exists()
