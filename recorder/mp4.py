"""H.264 video, which browsers and players all open."""

import io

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
