"""The stages that a recipe can name."""

from drive_imitate.training.stages.base import Stage
from drive_imitate.training.stages.bco import Bco
from drive_imitate.training.stages.clone import Clone
from drive_imitate.training.stages.discover import Discover
from drive_imitate.training.stages.discover_laps import DiscoverLaps
from drive_imitate.training.stages.distil import Distil
from drive_imitate.training.stages.imitate import Imitate
from drive_imitate.training.stages.video_bco import VideoBco

STAGES: dict[str, type[Stage]] = {
    "discover": Discover,
    "discover-laps": DiscoverLaps,
    "clone": Clone,
    "bco": Bco,
    "video-bco": VideoBco,
    "imitate": Imitate,
    "distil": Distil,
}
