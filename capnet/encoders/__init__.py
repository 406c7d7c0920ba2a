"""Pretrained image encoders. A new one is an `Architecture` and a line in the table."""

from capnet.encoders.encoder import Encoder
from capnet.encoders.table import (
    ENCODERS,
    EncoderConfig,
    architecture,
    at_speed,
    describe,
    undistilled,
)

__all__ = [
    "ENCODERS",
    "Encoder",
    "EncoderConfig",
    "architecture",
    "at_speed",
    "describe",
    "undistilled",
]
