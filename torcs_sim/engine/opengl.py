"""An OpenGL context without a screen, through EGL, and the few OpenGL calls that we make ourselves."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from torcs_sim.engine.library import PROCESS, function, load
from torcs_sim.errors import DriveError

EGL_PLATFORM_DEVICE, EGL_EXTENSIONS, EGL_OPENGL_API, EGL_NONE = 0x313F, 0x3055, 0x30A2, 0x3038
EGL_HEIGHT, EGL_WIDTH = 0x3056, 0x3057
# A pixel buffer for desktop OpenGL, with 8 bits for each colour and 24 for depth.
EGL_CONFIG = {0x3033: 1, 0x3040: 8, 0x3024: 8, 0x3023: 8, 0x3022: 8, 0x3025: 24}
GL_RENDERER, GL_SCISSOR_TEST, GL_PACK_ALIGNMENT, GL_RGB, GL_UNSIGNED_BYTE = 0x1F01, 0x0C11, 0x0D05, 0x1907, 0x1401
GL_TEXTURE_2D, GL_TEXTURE_BINDING_2D, GL_TEXTURE_MIN_FILTER = 0x0DE1, 0x8069, 0x2801
GL_LINEAR_MIPMAP_NEAREST, GL_LINEAR_MIPMAP_LINEAR = 0x2701, 0x2703
MAX_DEVICES = 32


class Canvas:
    """A current context, with a picture in memory. It uses a GPU if there is one."""

    def __init__(self, width: int, height: int) -> None:
        load("libEGL.so.1", "libGL.so.1")
        if not any(_make_current(device, width, height) for device in _devices()):
            raise DriveError("no OpenGL driver can draw without a screen: run `sudo apt-get install libgl1-mesa-dri`")
        self.renderer: str = function("glGetString", c_char_p, c_uint)(GL_RENDERER).decode()
        self._width, self._rows = width, height
        self._read_pixels = function("glReadPixels", None, *[c_int] * 6, c_void_p)
        PROCESS.glEnable(GL_SCISSOR_TEST)
        PROCESS.glPixelStorei(GL_PACK_ALIGNMENT, 1)

    def keep_to(self, width: int, rows: int) -> None:
        """Draw and read only this much of the bottom left corner."""
        self._width, self._rows = width, rows
        PROCESS.glScissor(0, 0, width, rows)

    def read(self, pixels: memoryview) -> None:
        """Copy the picture into `pixels` as RGB, bottom row first."""
        target = byref(ctypes.c_char.from_buffer(pixels))
        self._read_pixels(0, 0, self._width, self._rows, GL_RGB, GL_UNSIGNED_BYTE, target)

    def stop_blending_mipmaps(self) -> None:
        """Sample one level of each loaded texture instead of two, which saves a tenth of a frame in software."""
        unused, bound, current = c_uint(), c_int(), c_int()
        PROCESS.glGetIntegerv(GL_TEXTURE_BINDING_2D, byref(bound))
        PROCESS.glGenTextures(1, byref(unused))  # names count upwards, so this one is above all that are in use
        for texture in filter(function("glIsTexture", ctypes.c_bool, c_uint), range(unused.value)):
            PROCESS.glBindTexture(GL_TEXTURE_2D, texture)
            PROCESS.glGetTexParameteriv(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, byref(current))
            if current.value == GL_LINEAR_MIPMAP_LINEAR:
                PROCESS.glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_NEAREST)
        PROCESS.glBindTexture(GL_TEXTURE_2D, bound)  # the game remembers which one it bound


def _extension(name: bytes, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)(function("eglGetProcAddress", c_void_p, c_char_p)(name))


def _devices() -> list[int]:
    """GPUs first, then Mesa's software renderer; only the latter if Mesa's LIBGL_ALWAYS_SOFTWARE is 1."""
    found, count = (c_void_p * MAX_DEVICES)(), c_int()
    _extension(b"eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)(MAX_DEVICES, found, byref(count))
    query = _extension(b"eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    devices = [each for each in found if each]
    software = [each for each in devices if b"EGL_MESA_device_software" in (query(each, EGL_EXTENSIONS) or b"")]
    if os.environ.get("LIBGL_ALWAYS_SOFTWARE") == "1":
        return software
    return sorted(devices, key=software.__contains__)


def _attributes(pairs: dict[int, int]) -> Any:
    flat = [number for pair in pairs.items() for number in pair]
    return (c_int * (len(flat) + 1))(*flat, EGL_NONE)


def _make_current(device: int, width: int, height: int) -> bool:
    get_display = function("eglGetPlatformDisplay", c_void_p, c_int, c_void_p, c_void_p)
    display, config, count = c_void_p(get_display(EGL_PLATFORM_DEVICE, device, None)), c_void_p(), c_int()
    if not (PROCESS.eglInitialize(display, None, None) and PROCESS.eglBindAPI(EGL_OPENGL_API)):
        return False
    if not (PROCESS.eglChooseConfig(display, _attributes(EGL_CONFIG), byref(config), 1, byref(count)) and count):
        return False
    size = _attributes({EGL_WIDTH: width, EGL_HEIGHT: height})
    surface = function("eglCreatePbufferSurface", c_void_p, *[c_void_p] * 3)(display, config, size)
    context = function("eglCreateContext", c_void_p, *[c_void_p] * 4)(display, config, None, None)
    make_current = function("eglMakeCurrent", c_uint, *[c_void_p] * 4)
    return bool(surface and context and make_current(display, surface, surface, context))
