"""Grey, blurred and dark copies of training photos, with captions that fit them.

Caption datasets hold few such photos. A model that never saw one names a hue in a grey photo, and
a subject where nothing can be made out.
"""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter

from capnet.datasets import Example
from capnet.errors import PhotoError
from capnet.photos.load import load_photo
from capnet.text.tokens import tokenize

Captions = tuple[str, ...]

_SIDE = 320  # pixels, the most that a copy has
HUES = frozenset(
    "beige blond blonde blue brown colorful colourful gold golden green maroon orange pink purple "
    "red tan teal turquoise yellow".split()
)


def degraded_copies(examples: Sequence[Example], count: int, folder: Path) -> list[Example]:
    """Up to `count` copies, written into `folder`. They are the same every time."""
    weights = np.array([len(example.captions) for example in examples], float)
    size = min(count, len(examples))
    rng = np.random.default_rng(0)
    chosen = rng.choice(len(examples), size, replace=False, p=weights / weights.sum())
    copies = []
    for number, degrade in zip(chosen.tolist(), cycle([_grey, _blurred, _grey, _dark])):
        try:
            image = load_photo(examples[number].photo, _SIDE)
        except PhotoError:  # it is named when the original is encoded
            continue
        image.thumbnail((_SIDE, _SIDE))
        image, captions = degrade(image, examples[number].captions, rng)
        if captions:
            path = folder / f"{number}.jpg"
            image.save(path, quality=int(rng.integers(75, 96)))
            copies.append(Example(path, captions))
    return copies


def _grey(image: Image.Image, captions: Captions, rng: Generator) -> tuple[Image.Image, Captions]:
    return image.convert("L"), tuple(c for c in captions if HUES.isdisjoint(tokenize(c)))


def _blurred(
    image: Image.Image, captions: Captions, rng: Generator
) -> tuple[Image.Image, Captions]:
    """A third are blurred only a little, and keep their captions."""
    is_mild = rng.random() < 1 / 3
    share_of_side = rng.uniform(0.004, 0.012) if is_mild else rng.uniform(0.03, 0.1)
    blurred = image.filter(ImageFilter.GaussianBlur(share_of_side * max(image.size)))
    return blurred, captions if is_mild else ("a very blurry photo",) * len(captions)


def _dark(image: Image.Image, captions: Captions, rng: Generator) -> tuple[Image.Image, Captions]:
    """A third are only dim, and keep their captions."""
    is_mild = rng.random() < 1 / 3
    brightness = rng.uniform(0.2, 0.5) if is_mild else rng.uniform(0.015, 0.08)
    dark = ImageEnhance.Brightness(image).enhance(brightness)
    return dark, captions if is_mild else ("a very dark photo",) * len(captions)
