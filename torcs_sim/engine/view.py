"""The game's own renderer, drawing one car's view of a `World`."""

import tempfile
from ctypes import addressof, byref
from pathlib import Path

from torcs_sim.engine.library import NOWHERE, PROCESS, Graphics
from torcs_sim.engine.opengl import Canvas
from torcs_sim.engine.protocol import Camera
from torcs_sim.engine.structs import Screen
from torcs_sim.engine.world import World

SOUND_SETTINGS = """<?xml version="1.0"?>
<params name="sound"><section name="Sound Settings"><attstr name="state" val="disabled"/></section></params>
"""
ROAD_VIEW, CHASE_VIEW = 4, 1
# No mirror, map or instruments; and no smoke or skid marks, which would outlast an episode.
GRAPHICS_SETTINGS = """<?xml version="1.0"?>
<params name="graph">
  <section name="Graphic">
    <attnum name="smoke value" val="0"/> <attnum name="skid value" val="0"/>
    <attnum name="fov factor" val="{sight}"/>
  </section>
  <section name="Display Mode"><section name="0">
    <attnum name="camera head list" val="0"/> <attnum name="camera" val="{camera}"/>
    <attnum name="enable mirror" val="0"/> <attnum name="map mode" val="1"/> <attnum name="debug info" val="0"/>
    <attnum name="driver board" val="0"/> <attnum name="driver counter" val="0"/>
    <attnum name="leader board" val="0"/> <attnum name="G graph" val="0"/>
  </section></section>
</params>
"""


class View:
    """The scene loads at the first `draw`. Call `unload` before the world's track or car models change."""

    def __init__(self, world: World, camera: Camera) -> None:
        self._world, self._camera = world, camera
        self.canvas = Canvas(camera.width, camera.height)
        self._graphics = Graphics(world.install.lib)
        self._graphics.check_features()  # without it, texture loading never returns
        self._screen = self._graphics.create_screen()
        self._loaded = False

    def draw(self, pixels: memoryview, scale: float, viewer: int) -> None:
        """Fill the beginning of `pixels` with a picture of `scale` times the camera's size, at most 1."""
        if not self._loaded:
            self._load()
        camera, screen = self._camera.scaled(scale), Screen.from_address(self._graphics.first_screen.value)
        screen.width, screen.height, screen.car = camera.width, camera.height, addressof(self._world.cars[viewer])
        self.canvas.keep_to(camera.width, camera.shape[0])
        PROCESS.srand(self._world.ticks)  # the glare of car lights is drawn at a random angle
        self._graphics.draw(byref(self._world.situation))
        self.canvas.read(pixels)

    def unload(self) -> None:
        if self._loaded:
            self._graphics.unload_cars()
            self._graphics.unload_track()
        self._loaded = False

    def _load(self) -> None:
        graphics, camera, world = self._graphics, self._camera, self._world
        graphics.texture_layers.value = 1 if camera.fast else 0  # 0 asks the driver
        graphics.sun.value = None  # or only the first scene gets a sun
        with tempfile.TemporaryDirectory(prefix="torcs-") as local:  # the game reads its settings from files
            (config := Path(local, "config")).mkdir()
            (config / "sound.xml").write_text(SOUND_SETTINGS)
            view = {"sight": 0.3 if camera.fast else 2.0, "camera": CHASE_VIEW if camera.chase else ROAD_VIEW}
            (config / "graph.xml").write_text(GRAPHICS_SETTINGS.format(**view))
            world.physics.set_local_dir(bytes(config.parent) + b"/")
            graphics.load_track(byref(world.track))
            graphics.open_view(0, 0, camera.width, camera.height, 0, self._screen)
            graphics.load_cars(byref(world.situation))
            world.physics.set_local_dir(NOWHERE)
        if camera.fast:
            self.canvas.stop_blending_mipmaps()
        self._loaded = True
