"""Token merging, the 8-bit graph, and the speeds that are made of them."""

import os

import numpy as np
import onnx
import pytest
import torch
from torch.nn.functional import cosine_similarity

from capnet import CapnetError, sample_photos
from capnet.encoders import Encoder, describe, graphs
from capnet.encoders.preprocessing import normalise
from capnet.encoders.siglip import SIGLIP, Tower
from capnet.encoders.siglip_graph import image_graph
from capnet.features.photos import Extractor
from capnet.storage.encoder_spec import Variant
from tests.support import needs_cuda

CPU = torch.device("cpu")
PREPROCESSING = SIGLIP.preprocessing("", {})


def small_tower(**variant):
    torch.manual_seed(0)
    tower = Tower(Variant(**variant), width=128, depth=3).eval().requires_grad_(False)
    tower.head.probe.normal_()
    tower.head.attention.in_proj_bias.normal_()
    return tower


def stripes(side):
    """Rows of equal patches, of unequal heights, so that many tokens have an exact twin."""
    kinds = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
    rows = [kinds[(row > 1) + (row > 3)] for row in range(side)]
    return np.concatenate([np.tile(patch, (1, side, 1)) for patch in rows])


def run(tower, pixels):
    return tower(normalise(torch.from_numpy(pixels)[None], PREPROCESSING))[0]


def test_merging_twins_loses_nothing_not_even_where_they_were():
    whole, merged = small_tower(), small_tower(tokens=(150, 101, 80))
    for tower in (whole, merged):
        tower.position_embedding.weight.zero_()
    seen = []
    merged.post_layernorm.register_forward_pre_hook(lambda _, x: seen.append(x[0].shape[1]))
    torch.testing.assert_close(
        run(merged, stripes(14)), run(whole, stripes(14)), atol=1e-4, rtol=1e-4
    )
    assert seen == [80]


@pytest.mark.parametrize(
    "variant", [{}, {"tokens": (196, 151, 120)}, {"size": 160, "tokens": (80,)}]
)
def test_the_graph_computes_what_the_tower_does(variant):
    tower = small_tower(**variant)
    if tower.tokens:  # between twins, a tie that rounding breaks the other way does no harm
        tower.position_embedding.weight.zero_()
    pixels = stripes(tower.side)
    (ours,) = graphs.session(image_graph(tower, PREPROCESSING)).run(None, {"pixels": pixels})
    expected = run(tower, pixels)
    assert ((torch.from_numpy(ours) - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.03


def test_the_largest_products_do_not_overflow_on_avx2():
    layer, g = torch.nn.Linear(64, 2).requires_grad_(False), graphs.Graph()
    layer.weight[0], layer.weight[1], layer.bias[:] = 1, -1, 0
    content = g.finish(g.linear(g.input("x", np.float32, [1, 64]), layer))
    (ours,) = graphs.session(content).run(None, {"x": np.ones((1, 64), np.float32)})
    assert ours[0] == pytest.approx([64, -64])
    constants = map(onnx.numpy_helper.to_array, onnx.load_from_string(content).graph.initializer)
    (whole,) = (array for array in constants if array.dtype == np.int8)
    assert 2 * 255 * int(np.abs(whole).max()) < 2**15  # also on a processor that would not show it


def test_a_graph_is_built_once_and_again_if_damaged_or_cleared(cache, cli, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    builds, content = [], image_graph(small_tower(), PREPROCESSING)

    def opened():
        graphs.open_graph(f"small-{'0' * 16}", lambda: builds.append(1) or content)
        return len(builds)

    assert (opened(), opened()) == (1, 1)
    (path,) = cache.rglob("*.onnx")
    path.write_bytes(content[:999])
    assert (opened(), opened()) == (2, 2)
    cli("cache", "--clear")
    assert opened() == 3
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.parametrize(
    ("has_checksum", "damage"),
    [(True, bytes(8192)), (True, b"\x7f"), (False, bytes(8192))],
    ids=["zeroed", "one byte", "zeroed, with no checksum"],
)
def test_a_graph_with_damaged_weights_is_never_run(cache, caplog, has_checksum, damage):
    content, name = image_graph(small_tower(), PREPROCESSING), f"small-{'0' * 16}"
    graphs.open_graph(name, lambda: content)
    (path,) = cache.rglob("*.onnx")
    intact = path.read_bytes()
    largest = max(onnx.load_from_string(intact).graph.initializer, key=lambda t: len(t.raw_data))
    damaged, start = bytearray(intact if has_checksum else content), intact.index(largest.raw_data)
    damaged[start : start + len(damage)] = damage
    graphs.session(bytes(damaged))  # ONNX Runtime sees nothing wrong
    path.write_bytes(damaged)
    with caplog.at_level("INFO"):
        graphs.open_graph(name, lambda: content)
    assert path.read_bytes() == intact
    assert "damaged" in caplog.text


def test_each_speed_stays_near_fp32_whatever_the_batch(siglip_graphs):
    photos, vectors = sample_photos(), {}
    for speed in ("best", "balanced", "fast"):
        encoder = Encoder(describe("siglip"), CPU, speed)
        together = np.array([each.features for each in Extractor(encoder).each(photos)])
        assert np.array_equal(together[2], encoder.encode([encoder.pixels(photos[2])])[0])
        vectors[speed] = torch.from_numpy(together)
    balanced, fast = (cosine_similarity(vectors[s], vectors["best"]) for s in ("balanced", "fast"))
    assert 0.92 < balanced.min() <= balanced.max() < 0.9999
    assert balanced.mean() > fast.mean()
    assert fast.min() > 0.85


@pytest.mark.parametrize(
    ("device", "trained_at", "asked", "precision", "merges"),
    [
        ("cpu", None, None, "int8", True),
        ("cpu", "best", None, "fp32", False),
        ("cpu", "best", "fast", "int8", True),
        ("cuda", None, None, "fp16", True),
        ("cuda", "best", None, "fp16", False),
        ("cuda", None, "best", "fp32", False),
        ("mps", None, None, "fp32", True),
    ],
)
def test_what_runs_where(tiny_weights, device, trained_at, asked, precision, merges):
    spec = describe("siglip", str(tiny_weights), trained_at)
    variant = Encoder(spec, torch.device(device), asked).spec.variant
    assert (variant.precision, bool(variant.tokens)) == (precision, merges)


@pytest.mark.parametrize(("speed", "message"), [("fast", "only best"), ("quick", "unknown speed")])
def test_a_speed_that_is_not_there_is_refused(tiny_encoder, speed, message):
    with pytest.raises(CapnetError, match=message):
        Encoder(tiny_encoder.spec, CPU, speed)


@needs_cuda
def test_half_precision_on_cuda_agrees_with_the_cpu():
    tower, pixels = small_tower(tokens=(150, 101)), torch.from_numpy(stripes(14))[None]
    tower.position_embedding.weight.zero_()
    expected = tower(normalise(pixels, PREPROCESSING))
    ours = tower.cuda().half()(normalise(pixels.cuda(), PREPROCESSING).half())
    assert cosine_similarity(ours.float().cpu(), expected, dim=2).min() > 0.999
