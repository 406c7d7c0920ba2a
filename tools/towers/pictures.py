"""The pictures that a tower learns from, and the views of them that it is shown."""

import io
import math
import random
from pathlib import Path

from PIL import Image

from capnet.errors import CapnetError
from capnet.photos.load import load_photo
from tools.kinds import sources

_MIN_SIDE = 448
_CHECKED_OF_A_CLASS = 25  # `benchmarks.teaching` measures on the first photos of Caltech's classes
_PACS = ("art_painting", "cartoon", "photo", "sketch")
_WHOLE = 0.3  # the share of views that are not cropped
_LEAST_AREA = 0.15  # small crops turn scenes into close-ups of things, which the data lacks
_MOST_TRIMMED = 0.025  # from each side
_QUALITIES = 60, 95


def training_pictures(data: Path) -> list[Path]:
    """Every picture in `data` that no figure is measured on, in a seeded order."""
    labelled = [*sources.real_pictures(data), *sources.labelled_pictures(data)]
    labelled += sources.photos(data)
    held_out = {picture.path for picture in labelled if picture.split != "train"}
    paths = {picture.path for picture in labelled}
    folders = [data / "flickr30k", data / "raw" / "screenshot", data / "raw" / "document"]
    folders += [data / "raw" / style / name for style in _PACS for name in ("dog", "guitar")]
    folders += _files(data / "raw" / "charts" / "Train")
    for folder in folders:
        paths.update(_files(folder))
    for folder in _files(data / "caltech"):
        paths.update(_files(folder))
        held_out.update(_files(folder)[:_CHECKED_OF_A_CLASS])
    pictures = sorted(path for path in paths - held_out if _opens(path))
    random.Random(0).shuffle(pictures)
    return pictures


def view(pictures: list[Path], number: int) -> Image.Image:
    """A crop of one picture, perhaps mirrored. The same `number` always gives the same view."""
    image, draw = load_photo(pictures[number % len(pictures)], _MIN_SIDE), random.Random(number)
    if draw.random() > _WHOLE:
        area, aspect = draw.uniform(_LEAST_AREA, 1), math.exp(draw.uniform(-0.3, 0.3))
        width = math.ceil(image.width * min(1, math.sqrt(area * aspect)))
        height = math.ceil(image.height * min(1, math.sqrt(area / aspect)))
        left, top = draw.randint(0, image.width - width), draw.randint(0, image.height - height)
        image = image.crop((left, top, left + width, top + height))
    image.thumbnail((640, 640))
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if draw.random() < 0.5 else image


def trimmed(image: Image.Image, draw: random.Random) -> Image.Image:
    """It shows the same, but its patches are new, so that a second pass is not learnt by heart."""
    left, top, right, bottom = (int(draw.uniform(0, _MOST_TRIMMED) * n) for n in image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def with_jpeg_noise(image: Image.Image, draw: random.Random) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=draw.randint(*_QUALITIES))
    return Image.open(file)


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise CapnetError(f"{folder}: no such folder; docs/performance.md gives the layout")
    return sorted(folder.iterdir())


def _opens(path: Path) -> bool:
    """Some of the screenshots are failed captures. JPEGs are taken on trust, to save time."""
    try:
        return path.suffix == ".jpg" or bool(load_photo(path))
    except CapnetError:
        return False
