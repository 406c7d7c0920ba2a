"""Photos, captions and encoders that come from a seed, so that nothing is downloaded."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from capnet.encoders import ENCODERS, siglip_text
from capnet.encoders.siglip import Tower
from capnet.encoders.siglip_text import TextEncoder, TextTower
from capnet.encoders.spec import Architecture, Embed, Features
from capnet.storage.encoder_spec import EncoderSpec, Variant
from capnet.text import names

COLOURS = ("red", "green", "blue", "orange")
SHAPES = {"circle": 40, "square": 4, "triangle": 3}  # corners
WORDS = ["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "bdfgklmnprst", "aeiou")]

_NAMES = [*SHAPES, *WORDS[-40:]]  # of the open vocabulary


def draw_photos(folder: Path, count: int, words: int) -> list[Path]:
    """JPEGs of Flickr8k's size, each with five captions that end in some of that many `words`."""
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(0), [("image", "caption")]
    frequencies = 1 / np.arange(1, words + 1)
    endings = rng.choice(WORDS[:words], (count, 5, 12), p=frequencies / frequencies.sum())
    photos = [folder / f"{number:05d}.jpg" for number in range(count)]
    for photo, of_photo in zip(photos, endings, strict=True):
        colour, shape = rng.choice(COLOURS), rng.choice(list(SHAPES))
        background = rng.integers(150, 256, (6, 8, 3), np.uint8)
        image = Image.fromarray(background).resize((500, 375), Image.Resampling.BILINEAR)
        x, y, radius = rng.integers((150, 150, 80), (350, 225, 150)).tolist()
        ImageDraw.Draw(image).regular_polygon((x, y, radius), SHAPES[shape], fill=str(colour))
        image.save(photo)
        for ending in of_photo:
            caption = ["a", colour, shape, *ending[: rng.integers(4, 13)]]
            rows.append((photo.name, " ".join(caption)))
    with open(folder / "captions.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return photos


@contextmanager
def seeded_encoders(folder: Path, width: int, depth: int) -> Iterator[Path]:
    """Add two SigLIPs to the table: `seeded` of this size, and `small`. Gives their weights file.

    `small` reads text in fp32 on every device, so that two devices train on the same numbers.
    """
    weights, tokenizer, listed = (folder / n for n in ("w.safetensors", "t.json", "names.tsv"))
    save_file({}, weights)
    _write_tokenizer(tokenizer)
    header = names.SHIPPED_NAMES.read_text().partition("\n")[0]
    lines = [f"{name}\t{name}s\ta\tcount\t\tthing\t\t9\t1" for name in _NAMES]
    listed.write_text("\n".join([header, *lines]))
    rows = {
        "seeded": _row(width, depth, has_8_bit_text=True),
        "small": _row(64, 1, has_8_bit_text=False),
    }
    with (
        mock.patch.dict(ENCODERS, rows),
        mock.patch.object(siglip_text, "tokenizer_file", return_value=tokenizer),
        mock.patch.object(names, "SHIPPED_NAMES", listed),
    ):
        yield weights


def fp32_text(tower: TextTower) -> Embed:
    """The network itself on the CPU, where capnet would run its 8-bit graph."""
    tokenizer = siglip_text.load_tokenizer()

    @torch.inference_mode()
    def embed(texts: Sequence[str]) -> Features:
        return tower(torch.tensor([tokenizer.encode(text).ids for text in texts])).numpy()

    return embed


def text_tower(width: int, depth: int) -> TextTower:
    with _seed():
        return TextTower(width, depth).eval()


def _row(width: int, depth: int, *, has_8_bit_text: bool) -> Architecture:
    class SeededText(TextEncoder):
        def _tower(self) -> TextTower:
            return text_tower(width, depth)

    def text(spec: EncoderSpec, device: torch.device) -> Embed:
        if device.type == "cpu" and not has_8_bit_text:
            return fp32_text(text_tower(width, depth))
        return SeededText(spec, device)

    def build(tensors: object, preprocessing: object, variant: Variant) -> Tower:
        with _seed():
            return Tower(variant, width, depth)

    return replace(ENCODERS["siglip"], dim=width, build=build, text=text)


@contextmanager
def _seed() -> Iterator[None]:
    """Loading an encoder must not disturb the draws of the run that loads it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _write_tokenizer(path: Path) -> None:
    words = ["<unknown>", "<pad>", *COLOURS, *SHAPES, *WORDS]
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(path))
