"""H.264 video, which browsers and players all open."""

import contextlib
import io
import itertools
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

CLIP_CRF = 30


class Mp4:
    """Built in memory, so that a file is written whole or not at all."""

    def __init__(self, width: int, height: int, frames_per_s: int, crf: int = 23) -> None:
        self._content = io.BytesIO()
        self._container = av.open(self._content, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", frames_per_s, {"preset": "veryfast", "crf": str(crf)})
        assert isinstance(self._stream, av.VideoStream)
        codec = self._stream.cctx
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"

    def add(self, picture: np.ndarray) -> None:
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._content.getvalue()


def to_clip(frames: np.ndarray, dt_s: float) -> bytes:
    """A small video for a page."""
    clip = Mp4(frames.shape[2], frames.shape[1], max(1, round(1 / dt_s)), CLIP_CRF)
    for frame in frames:
        clip.add(frame)
    return clip.finish()


def side_by_side(videos: Sequence[Path]) -> bytes:
    """Of one size and rate. One that ends early holds its last picture."""
    with contextlib.ExitStack() as stack:
        sources = [stack.enter_context(av.open(path)) for path in videos]
        first, pictures = sources[0].streams.video[0], dict[int, np.ndarray]()
        joined = Mp4(len(videos) * first.width, first.height, round(float(first.average_rate or 1)))
        for frames in itertools.zip_longest(*(source.decode(video=0) for source in sources)):
            pictures |= {place: frame.to_ndarray(format="rgb24") for place, frame in enumerate(frames) if frame}
            joined.add(np.hstack(list(pictures.values())))
        return joined.finish()
