from tests.rig.moto import moto
from tests.rig.standin import clock, standin

__all__ = ["clock", "moto", "standin"]
