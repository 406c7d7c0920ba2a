"""A tiny encoder and drawn shapes, so that the whole pipeline runs in seconds with no download.

`python -m tests.support ARGS` is the `capnet` command with that encoder added.
"""

import csv
import json
import os
import random
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file
from torch import nn

from capnet import encoders
from capnet.cli import main
from capnet.encoders.preprocessing import normalise, to_square
from capnet.encoders.spec import Architecture, fill
from capnet.encoders.weights import locate
from capnet.photos.descriptions import PhotoDescription
from capnet.server.review.saving import XmpSidecars
from capnet.storage.encoder_spec import Preprocessing
from capnet.training import calibration

calibration._NON_PHOTOS = 8  # drawing them all takes longer than most training here

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real datasets are not here")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")

COLOURS = {"red": (220, 30, 30), "green": (30, 170, 50), "blue": (40, 60, 220)}
CAPTION = "a blue square on white"  # of the `folder` fixture's photo
HOSTILE = (
    """=1+1 <script>alert("x")</script> 'a' &amp; b] ![c](d) *e* {{f}} | ]]> \\ caf\u00e9\nend"""
)
SHAPES = ("circle", "square", "triangle")
NAMES = [
    "circle\tcircles\ta\tcount\t\tthing\tdisc\t9\t1",
    "square\tsquares\ta\tcount\t\tthing\t\t9\t1",
    "equal triangle\tequal triangles\tan\tcount\t\tthing\t\t9\t1",
]


def tiny_network():
    return nn.Sequential(
        nn.Conv2d(3, 48, 3),
        nn.ReLU(),
        nn.Conv2d(48, 96, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
    )


encoders.ENCODERS["tiny"] = Architecture(
    dim=96,
    default_weights=lambda: "no-default.safetensors",
    preprocessing=lambda sha256, config: Preprocessing(
        size=32, resize=None, interpolation="bilinear", mean=(1, 1, 1), std=(0.3, 0.3, 0.3)
    ),
    build=lambda tensors, preprocessing, variant: fill(tiny_network(), tensors),
)


class TinyWithPatches(nn.Sequential):
    def forward(self, pixels):
        *layers, pool, flatten = self
        cells = nn.Sequential(*layers)(pixels)
        patches = nn.functional.adaptive_max_pool2d(cells, 7).flatten(2).mT
        return torch.cat([flatten(pool(cells))[:, None], patches], dim=1)


def tiny_text_tower(spec, device):
    """It looks at a drawing of what the text names, and is off by a gap, as real ones are."""
    network = fill(tiny_network(), load_file(locate(spec.weights))).requires_grad_(False)

    def embed(text):
        colour = next((word for word in text.split() if word in (*COLOURS, "yellow")), "blue")
        shape = next((word for word in text.split() if word in SHAPES), "circle")
        pixels = to_square(draw(colour, shape, random.Random(text)), spec.preprocessing)
        vector = network(normalise(torch.from_numpy(pixels)[None], spec.preprocessing))[0]
        return (vector / vector.norm() + torch.linspace(-0.2, 0.2, 96)).numpy()

    return lambda texts: np.array([embed(text) for text in texts])


encoders.ENCODERS["tiny_plus"] = replace(
    encoders.ENCODERS["tiny"],
    build=lambda tensors, *_: fill(TinyWithPatches(*tiny_network()), tensors),
    has_patches=True,
    text=tiny_text_tower,
)

GATED = {
    "encoder.name": "tiny_plus",
    "model.architecture": "gated",
    "model.embedding": 32,
    "model.attention_heads": 2,
    "model.word_hints": True,
}


def save_tiny_weights(path, seed=0):
    torch.manual_seed(seed)
    save_file(tiny_network().state_dict(), path)
    return path


def draw(colour, shape, rng):
    image = Image.new("RGB", (64, 64), "white")
    side = rng.randint(30, 44)
    x, y = rng.randint(5, 59 - side), rng.randint(5, 59 - side)
    ink = tuple(c + rng.randint(-15, 15) for c in COLOURS.get(colour, (240, 200, 20)))
    pen = ImageDraw.Draw(image)
    if shape == "triangle":
        pen.polygon([(x, y + side), (x + side, y + side), (x + side // 2, y)], ink)
    else:
        (pen.ellipse if shape == "circle" else pen.rectangle)([x, y, x + side, y + side], ink)
    return image


def draw_dataset(folder, count, seed=0, colours=tuple(COLOURS)):
    """Drawings and a captions.csv. Returns the caption of each file."""
    rng = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    captions = {}
    for i in range(count):
        colour, shape = colours[i % len(colours)], SHAPES[i // len(colours) % 3]
        draw(colour, shape, rng).save(folder / f"{seed}-{i:04d}.png")
        captions[f"{seed}-{i:04d}.png"] = f"a {colour} {shape} on white"
    write_csv(folder / "captions.csv", [("image", "caption"), *captions.items()])
    return captions


def describe(photo, **fields):
    """Into its XMP sidecar, as the review page would."""
    XmpSidecars(Path(photo).parent).write(Path(photo), PhotoDescription(**fields))


def camera_exif():
    exif = Image.Exif()
    exif[272] = "R5"
    exif.get_ifd(0x8769)[0x9003] = "2024:05:05 10:00:00"
    return exif


SAME_SHOT = b"the RAW file of an R5 at 2024:05:05 10:00:00"


def write_csv(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_config(path, weights):
    config = {
        "encoder": {"name": "tiny", "weights": str(weights)},
        "model": {"embedding": 16, "hidden": 32, "image": 64, "feed_forward": [64], "dropout": 0.1},
        "training": {"epochs": 12, "patience": 12, "learning_rate": 0.01},
    }
    path.write_text(json.dumps(config))  # JSON is YAML
    return path


def deploying_example(library):
    """The program in docs/deploying.md that imports it."""
    blocks = (ROOT / "docs/deploying.md").read_text("utf-8").split("```")[1::2]
    return next(block.removeprefix("python") for block in blocks if f"import {library}" in block)


def same_weights(a, b):
    a, b = load_file(a), load_file(b)
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def run_process(*arguments, **environment):
    command = [sys.executable, "-m", "tests.support", *map(str, arguments)]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


def torchrun(*arguments, module="tests.support", **environment):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = [sys.executable, *launch, "--local-addr=127.0.0.1", "-m", module, "--"]
    env = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    command += map(str, arguments)
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


def _arm_signal(plan):
    """`module:Class.method:N:SIGNAL` sends this process SIGNAL at that method's Nth call."""
    module, dotted, count, name = plan.split(":")
    *owners, method = dotted.split(".")
    owner = __import__(module, fromlist=["_"])
    for attribute in owners:
        owner = getattr(owner, attribute)
    original, calls = getattr(owner, method), iter(range(int(count) - 1))

    def counted(*args, **kwargs):
        if next(calls, None) is None:
            signal.raise_signal(getattr(signal, name))
        return original(*args, **kwargs)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    setattr(owner, method, counted)


if __name__ == "__main__":
    if "SIGNAL_AT" in os.environ:
        _arm_signal(os.environ["SIGNAL_AT"])
    sys.exit(main())
