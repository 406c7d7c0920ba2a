"""From a photo to the pixels that an encoder reads: one square, or the tiles of a long photo."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from capnet.encoders.spec import Features, Pixels
from capnet.runtime.devices import to_device
from capnet.storage.encoder_spec import GRID, Preprocessing

_LONGEST_RESIZED = 10_000
_TILE_RATIO = 2  # a tile is about this long at most
_TILES = 3, 6  # the fewest and the most. With under three, none can stand out from the others
_SHARPNESS = 4  # a tile's weight is its distance from the others, to this power


def to_square(image: Image.Image, steps: Preprocessing, size: int | None = None) -> Pixels:
    resample = Image.Resampling[steps.interpolation.upper()]
    size = size or steps.size
    if steps.resize is None:
        return np.array(image.resize((size, size), resample))
    width, height = (int(side * steps.resize / min(image.size)) for side in image.size)
    rounded = math.floor if steps.exactly_as == "transformers" else round
    left, top = (rounded((side - steps.size) / 2) for side in (width, height))
    box = left, top, left + steps.size, top + steps.size
    if steps.exactly_as and max(width, height) < _LONGEST_RESIZED:
        return np.array(image.resize((width, height), resample).crop(box))
    # The crop, mapped back onto the photo: enlarging all of a thin strip first can take GBs.
    left_x, right_x = (x * image.width / width for x in box[::2])
    top_y, bottom_y = (y * image.height / height for y in box[1::2])
    return np.array(image.resize((size, size), resample, box=(left_x, top_y, right_x, bottom_y)))


def normalise(pixels: Tensor, steps: Preprocessing) -> Tensor:
    """Bytes [batch, size, size, 3] to what the network takes, [batch, 3, size, size]."""
    mean, std = to_device(torch.tensor([steps.mean, steps.std]), pixels.device)
    return ((pixels.float() / 255 - mean) / std).permute(0, 3, 1, 2)


def grid_shares(side: int) -> Tensor:
    """[grid cells, patches]: the share of each of a square's patches in each cell's mean.

    As a matrix on the CPU, because MPS pools only to a size that divides the input's.
    """
    return adaptive_avg_pool2d(torch.eye(side**2).view(-1, side, side), GRID).flatten(1).T


def to_tiles(image: Image.Image, steps: Preprocessing, size: int | None) -> Pixels:
    """[rows, columns, size, size, 3]"""
    count = int(np.clip(math.ceil(max(image.size) / min(image.size) / _TILE_RATIO), *_TILES))
    rows, columns = (1, count) if image.width > image.height else (count, 1)
    side = size or steps.size
    resample = Image.Resampling[steps.interpolation.upper()]
    whole = np.array(image.resize((columns * side, rows * side), resample))
    return np.ascontiguousarray(whole.reshape(rows, side, columns, side, 3).swapaxes(1, 2))


def joined(features: Features, rows: int) -> Features:
    """One photo's features from those of its tiles [tiles, ...], which lie in that many `rows`.

    The tile that is least like the others counts most: the rest are mostly background. The patches
    still cover the whole photo.
    """
    tiles = features.astype(np.float32)
    vectors = tiles if tiles.ndim == 2 else tiles[:, 0]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    weights = (1 - (unit @ unit.T).mean(axis=1)).clip(1e-4) ** _SHARPNESS
    pooled = weights @ vectors / weights.sum()
    if tiles.ndim == 2:
        return pooled
    cells = torch.from_numpy(tiles[:, 1:]).unflatten(0, (rows, -1)).unflatten(2, (GRID, GRID))
    grid = cells.permute(4, 0, 2, 1, 3).flatten(3).flatten(1, 2)  # [dim, height, width]
    return np.vstack([pooled, adaptive_avg_pool2d(grid, GRID).flatten(1).T.numpy()])
