"""From files to captions: each speed against eager fp32, and large photos against small ones."""

from __future__ import annotations

import io
import random
import struct
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pillow_heif
import torch
from PIL import Image

import capnet
from benchmarks.timing import no_features, report, side_by_side
from capnet.datasets import Dataset
from capnet.encoders import Encoder, graphs, weights
from capnet.encoders.preprocessing import normalise
from capnet.encoders.spec import SPEEDS
from capnet.features.cache import FeatureCache
from capnet.model.folder import load_model
from capnet.runtime.devices import pick_device
from capnet.storage.encoder_spec import Variant

_PHOTOS = {"fast": 256, "balanced": 160, "best": 32}
_EAGER_BATCH = 8
_HEIC = {"thumbnails": [320], "enc_params": {"preset": "ultrafast"}}
_WIDTH, _DEPTH = 768, 12


def uncached(captioner: capnet.Captioner, photos: Sequence[Path]) -> list[capnet.Caption]:
    with no_features():
        extractor = captioner.extractor  # its cache's place was fixed when it was loaded
        extractor.cache = FeatureCache(extractor.encoder.spec, extractor.encoder.shape)
        return captioner.caption(photos)


def ready(photo: Path, speed: str | None = None) -> capnet.Captioner:
    captioner = capnet.Captioner.load(speed=speed)
    uncached(captioner, [photo])
    return captioner


def speeds(dataset: Dataset, plot: Path | None) -> None:
    photos = [example.photo for example in dataset.dev]
    counts = {"eager": 2 * _EAGER_BATCH, **_PHOTOS}
    jobs: dict[str, Callable[[], object]] = {"eager": _eager(photos[: counts["eager"]])}
    for speed in SPEEDS:
        jobs[speed] = partial(uncached, ready(photos[0], speed), photos[: counts[speed]])
    peaks = _peaks()
    seconds = side_by_side(jobs | {name: job for name, (job, _) in peaks.items()}, rounds=3)
    rates = {name: count / seconds[name] for name, count in counts.items()}
    print(f"The encoder alone, eager fp32: {rates['eager']:.2f} photos/s")

    ciders = {}
    for speed in SPEEDS:
        ciders[speed] = capnet.evaluate(dataset.root, split="dev", speed=speed).cider or 0.0
        detail = f"{rates[speed]:.1f} photos/s, dev CIDEr {ciders[speed]:.1f}"
        report(f"Photos to captions, {speed} / eager fp32", rates[speed] / rates["eager"], detail)
    for speed in ("fast", "balanced"):
        report(f"Dev CIDEr, {speed} / best", ciders[speed] / ciders["best"], "")
    for speed in SPEEDS if pick_device().type == "cpu" else ():
        variant = Encoder(load_model().encoder, pick_device(), speed).spec.variant
        peak = peaks[variant.precision][1] / seconds[variant.precision]
        reached = _operations(variant) * rates[speed]
        detail = f"{reached / 1e9:.0f} of {peak / 1e9:.0f} G {variant.precision} operations/s"
        report(f"Matrix multiplication, {speed} / peak", reached / peak, detail)
    if plot:
        _plot(rates, ciders, plot)


def large(dataset: Dataset) -> None:
    """At `fast`, where reading the file counts most. A phone's HEIC holds a thumbnail too."""
    photos = [example.photo for example in dataset.dev]
    captioner = ready(photos[0], "fast")
    with tempfile.TemporaryDirectory() as folder:
        jobs = {"small": photos[:64]}
        jobs["JPEG"] = [Path(folder, f"{seed}.jpg") for seed in range(64)]
        for seed, path in enumerate(jobs["JPEG"]):
            _tiled(photos, seed).save(path, quality=88)
        # Writing one is slow, so the others are copies with a last box that differs.
        heic = io.BytesIO()
        pillow_heif.from_pillow(_tiled(photos, 0)).save(heic, quality=40, **_HEIC)
        jobs["HEIC"] = [Path(folder, f"{seed}.heic") for seed in range(64)]
        for seed, path in enumerate(jobs["HEIC"]):
            path.write_bytes(heic.getvalue() + struct.pack(">I4sI", 12, b"free", seed))
        seconds = side_by_side({k: partial(uncached, captioner, v) for k, v in jobs.items()}, 3)
        for kind in ("JPEG", "HEIC"):
            size = np.mean([path.stat().st_size for path in jobs[kind]])
            label = f"Throughput, 12-megapixel {kind} / 224 pixels"
            report(label, seconds["small"] / seconds[kind], f"files of {size / 1e6:.1f} MB")


def _tiled(photos: Sequence[Path], seed: int) -> Image.Image:
    canvas, choose = Image.new("RGB", (4000, 3000)), random.Random(seed).choice
    for x in range(0, canvas.width, 224):
        for y in range(0, canvas.height, 224):
            canvas.paste(capnet.load_photo(choose(photos)), (x, y))
    return canvas


def _eager(photos: Sequence[Path]) -> Callable[[], object]:
    """The publisher's code on batches of pixels that are ready on the device."""
    from transformers import SiglipVisionModel, logging

    logging.set_verbosity_error()  # it would list the text tower's tensors
    device, encoder = pick_device(), Encoder(load_model().encoder, torch.device("cpu"), "best")
    network = SiglipVisionModel.from_pretrained(weights.locate(encoder.spec.weights).parent)
    network.to(device)
    pixels = torch.from_numpy(np.stack([encoder.pixels(photo) for photo in photos]))
    batches = normalise(pixels, encoder.spec.preprocessing).to(device).split(_EAGER_BATCH)
    run = torch.inference_mode()(lambda count=None: [network(b) for b in batches[:count]])
    run(1)
    return run


def _operations(variant: Variant) -> float:
    """Multiplications and additions in the layers' weight matrices, for one photo."""
    tokens = [((variant.size or 224) // 16) ** 2, *variant.tokens]
    tokens += tokens[-1:] * _DEPTH
    return sum(2 * _WIDTH**2 * (4 * tokens[i] + 8 * tokens[i + 1]) for i in range(_DEPTH))


def _peaks() -> dict[str, tuple[Callable[[], object], float]]:
    """Nothing but large matrix products on every core, with the number of operations in them."""
    rows, inner, repeats, cores = 2048, 1024, 40, torch.get_num_threads()
    a, b, g = torch.randn(rows, inner), torch.randn(inner, inner), graphs.Graph()
    x = g.input("x", np.uint8, [rows, inner])
    product = g("MatMulInteger", x, (b * 16).clamp(-64, 64).to(torch.int8))
    session = graphs.session(g.finish(g.floats(g("Gather", product, 0))))
    feed = {"x": np.full((rows, inner), 7, np.uint8)}

    def whole() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(lambda _: session.run(None, feed), range(repeats * cores)))

    def floats() -> None:
        out = torch.empty(rows, inner)
        for _ in range(repeats * cores):
            torch.mm(a, b, out=out)

    operations = 2.0 * rows * inner**2 * repeats * cores
    return {"int8": (whole, operations), "fp32": (floats, operations)}


def _plot(rates: dict[str, float], ciders: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.2), dpi=110, layout="constrained")
    axes = figure.add_subplot(xlabel="photos a second", ylabel="CIDEr on Flickr8k dev")
    axes.plot([rates[speed] for speed in SPEEDS], [ciders[speed] for speed in SPEEDS], "o-")
    for speed in SPEEDS:
        place = rates[speed], ciders[speed]
        axes.annotate(speed, place, xytext=(0, 8), textcoords="offset points", ha="center")
    axes.axvline(rates["eager"], color="grey", linestyle=":", label="encoder alone, eager fp32")
    axes.set(xlim=(0, 1.1 * max(rates.values())), ylim=(0, 1.15 * max(ciders.values())))
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path)
