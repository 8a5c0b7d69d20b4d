"""Loading the game's shared libraries, and the functions that we call in them."""

import ctypes
from ctypes import c_char_p, c_double, c_float, c_int, c_void_p
from pathlib import Path
from typing import Any

from torcs_sim.errors import DriveError

PROCESS = ctypes.CDLL(None)  # sees every symbol of every library that `load` has loaded
NOWHERE = b"/dev/null/"  # in place of ~/.torcs: nothing can be read or made under it, so robots remember nothing


def load(*libraries: str | Path) -> None:
    """Load in order, globally: TORCS's libraries do not name the ones that they depend on."""
    for library in libraries:
        try:
            ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise DriveError(f"{error}: run `sudo apt-get install torcs libegl1 libgl1-mesa-dri`") from error


def function(symbol: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((symbol, PROCESS))


class Physics:
    """The parameter files, the track builder and the physics."""

    def __init__(self, lib: Path) -> None:
        load("libstdc++.so.6", *(lib / f"lib/lib{name}.so" for name in ("txml", "tgf", "robottools")))
        load(lib / "modules/track/track.so", lib / "modules/simu/simuv2.so")
        self.init = function("_Z6GfInitv", None)
        self.set_local_dir = function("_Z11SetLocalDirPc", None, c_char_p)
        self.set_data_dir = function("_Z10SetDataDirPc", None, c_char_p)
        self.set_lib_dir = function("_Z9SetLibDirPc", None, c_char_p)
        self.read_params = function("_Z14GfParmReadFilePKci", c_void_p, c_char_p, c_int)
        self.get_text = function("_Z12GfParmGetStrPvPKcS1_S1_", c_char_p, c_void_p, c_char_p, c_char_p, c_char_p)
        self.get_number = function("_Z12GfParmGetNumPvPKcS1_S1_f", c_float, c_void_p, *[c_char_p] * 3, c_float)
        self.merge_params = function("_Z18GfParmMergeHandlesPvS_i", c_void_p, c_void_p, c_void_p, c_int)
        self.release_params = function("_Z19GfParmReleaseHandlePv", None, c_void_p)
        self.build_track = function("_Z12TrackBuildv1Pc", c_void_p, c_char_p)
        self.to_world = function("_Z19RtTrackLocal2GlobalP10tTrkLocPosPfS1_i", None, *[c_void_p] * 3, c_int)
        self.road_height = function("_Z14RtTrackHeightLP10tTrkLocPos", c_float, c_void_p)
        self.road_height_at = function("_Z14RtTrackHeightGP8trackSegff", c_float, c_void_p, c_float, c_float)
        self.road_heading = function("_Z19RtTrackSideTgAngleLP10tTrkLocPos", c_float, c_void_p)
        self.distance_from_start = function("_Z18RtGetDistFromStartP6CarElt", c_float, c_void_p)
        self.start = function("_Z7SimInitiP6tTrackff", None, c_int, c_void_p, c_float, c_float)
        self.configure_car = function("_Z9SimConfigP6CarEltP6RmInfo", None, c_void_p, c_void_p)
        self.update = function("_Z9SimUpdateP9Situationdi", None, c_void_p, c_double, c_int)
        self.stop = function("_Z11SimShutdownv", None)


class Graphics:
    """The game's renderer. It needs `Physics` and a current OpenGL context."""

    def __init__(self, lib: Path) -> None:
        try:
            load("libglut.so.3")
        except DriveError:
            load("libglut.so.3.12")  # Debian's own name for freeglut
        load("libGLU.so.1", "libpng16.so.16", "libXrandr.so.2", "libplibssg.so.1")
        load(lib / "lib/libmusicplayer.so", lib / "lib/libtgfclient.so", lib / "modules/graphic/ssggraph.so")
        # freeglut exits unless it has been initialised, which takes an X server. TORCS only asks it for extensions.
        (ctypes.c_bool * 29).in_dll(PROCESS, "fgState")[28] = True
        self.check_features = function("_Z15checkGLFeaturesv", None)
        self.create_screen = function("_Z16GfuiScreenCreatev", c_void_p)
        self.load_track = function("_Z9initTrackP6tTrack", c_int, c_void_p)
        self.open_view = function("_Z8initViewiiiiiPv", c_int, *[c_int] * 5, c_void_p)
        self.load_cars = function("_Z8initCarsP9Situation", c_int, c_void_p)
        self.draw = function("_Z7refreshP9Situation", c_int, c_void_p)
        self.unload_cars = function("_Z12shutdownCarsv", None)
        self.unload_track = function("_Z13shutdownTrackv", None)
        self.texture_layers = c_int.in_dll(PROCESS, "maxTextureUnits")
        self.first_screen = c_void_p.in_dll(PROCESS, "grScreens")
        self.sun = c_void_p.in_dll(PROCESS, "sun_grscene")
