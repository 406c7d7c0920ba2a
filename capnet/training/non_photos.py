"""Drawn pictures that deserve no caption: blank frames, noise and pages of text."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

_WORDS = (
    "the of and to in is for that with on as by at from this are be or file edit view error total "
    "page report meeting invoice number value result section table message settings account date "
    "import return def if else = + ( ) 1 2 10 42 2019 3.14 Monday Dear Subject: Chapter Figure"
).split()


def non_photos(count: int) -> Iterator[Image.Image]:
    rng = np.random.default_rng(0)
    for i in range(count):
        size = int(rng.integers(224, 900)), int(rng.integers(224, 900))
        yield (_blank, _noise, _page)[i % 3](rng, size)


def _colour(rng: Generator) -> np.ndarray:
    choices = [
        rng.uniform(0, 255, 3),
        np.full(3, rng.uniform(0, 255)),
        np.zeros(3),
        np.full(3, 255),
    ]
    return choices[rng.choice(4, p=[0.5, 0.2, 0.15, 0.15])]


def _blank(rng: Generator, size: tuple[int, int]) -> Image.Image:
    """One colour, or a fade between its corners."""
    corners = _colour(rng) + rng.normal(size=(2, 2, 3)) * rng.choice([0, 0, 10, 60])
    return _image(corners).resize(size, Image.Resampling.BILINEAR)


def _noise(rng: Generator, size: tuple[int, int]) -> Image.Image:
    grain = int(rng.choice([1, 1, 2, 4, 12]))
    shape = size[1] // grain, size[0] // grain, int(rng.choice([1, 3]))
    middle, spread = (_colour(rng), rng.uniform(4, 40)) if rng.random() < 0.4 else (128, 75)
    levels = np.ones(3) * middle + spread * rng.normal(size=shape)
    return _image(levels).resize(size, Image.Resampling(rng.choice([0, 3])))


def _page(rng: Generator, size: tuple[int, int]) -> Image.Image:
    dark = rng.random() < 0.3
    paper, ink = ((0, 50), (170, 256)) if dark else ((235, 256), (0, 70))
    page = Image.new("RGB", size, tuple(rng.integers(*paper, 3).tolist()))
    height, margin = int(rng.integers(9, 34)), int(rng.integers(4, 60))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(height)
    colour, most = tuple(rng.integers(*ink, 3).tolist()), size[0] // (2 * height) + 2
    for top in range(margin, size[1] - margin, int(height * rng.uniform(1.2, 2))):
        line = " ".join(rng.choice(_WORDS, rng.integers(most // 2, most) * (rng.random() > 0.1)))
        pen.text((margin, top), line, colour, font)
    return page


def _image(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))
