"""Distilling a cheap tower, on a small one with seeded weights."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from capnet import CapnetError
from capnet.encoders import graphs
from capnet.encoders.distilled import with_updates
from capnet.encoders.siglip_graph import image_graph
from capnet.encoders.spec import fill
from capnet.storage.encoder_spec import EncoderSpec, Weights
from tests import support
from tests.encoders.test_speeds import CPU, PREPROCESSING, run, small_tower
from tools.towers import distil
from tools.towers.distil import Distillation, Recipe
from tools.towers.losses import Judge
from tools.towers.shapes import Shape, prune
from tools.towers.smoothing import smoothing
from tools.towers.student import Student
from tools.towers.teacher import Teacher

RECIPE = Recipe(views=16, passes=3, rank=4, batch=4, rate=3e-3, pairs=2)
PIXELS = torch.rand(3, 3, 64, 64, generator=torch.Generator().manual_seed(0)) * 2 - 1


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    pictures = [folder / name for name in support.draw_dataset(folder, 12)]
    weights = Weights(origin="file", source="seeded", filename="seeded", sha256="0")
    spec = EncoderSpec(name="siglip", weights=weights, preprocessing=PREPROCESSING)
    encoder = SimpleNamespace(spec=spec, device=CPU, network=small_tower)
    return Teacher(encoder, pictures, folder, torch.float32)


@pytest.fixture
def distillation(teacher, monkeypatch):
    monkeypatch.setattr("tools.towers.teacher.SHARD", 8)
    monkeypatch.setattr(distil, "CHECKED_VIEWS", 8)
    monkeypatch.setattr(distil, "_STEPS_BETWEEN_CHECKPOINTS", 5)

    def make(recipe=RECIPE):
        tower = small_tower(size=64).requires_grad_()
        scorer = SimpleNamespace(directions=torch.randn(9, 128), scales=torch.ones(9) / 99, bias=0)
        judge = Judge(SimpleNamespace(scorer=scorer, image=SimpleNamespace(mean=0)))
        return Distillation(Student(tower, recipe.rank, torch.float32), teacher, judge, recipe)

    return make


def folded(updates):
    tower = small_tower(size=64)
    return fill(tower, with_updates(tower.state_dict(), updates))


def test_a_student_nears_its_teacher_and_its_updates_fold_into_a_tower(
    distillation, teacher, tmp_path
):
    training = distillation()
    teacher.prepare(1)
    before = training.check()
    training.run(tmp_path / "checkpoint")
    after = training.check()
    assert after.pooled < 0.7 * before.pooled
    assert after.patches < before.patches
    expected = training.student(PIXELS).detach()
    torch.testing.assert_close(
        folded(training.student.updates())(PIXELS), expected, atol=0.01, rtol=0
    )
    assert (small_tower(size=64)(PIXELS) - expected).abs().max() > 0.1


def test_a_stopped_run_goes_on_to_the_same_updates(distillation, tmp_path, monkeypatch):
    whole, stopped, resumed = distillation(), distillation(), distillation()
    whole.run(tmp_path / "whole")
    step, steps = stopped._step, iter(range(7))
    monkeypatch.setattr(stopped, "_step", lambda *given: (next(steps), step(*given)))
    with pytest.raises(StopIteration):
        stopped.run(tmp_path / "stopped")
    resumed.run(tmp_path / "stopped")
    torch.testing.assert_close(resumed.student.updates(), whole.student.updates(), atol=0, rtol=0)
    with pytest.raises(CapnetError, match="another recipe"):
        distillation(Recipe(views=8, rank=4)).run(tmp_path / "stopped")


def rounding_error(tower):
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    (rounded,) = graphs.session(image_graph(tower, PREPROCESSING)).run(None, {"pixels": pixels})
    return (torch.from_numpy(rounded) - run(tower, pixels)).norm()


def test_smoothing_leaves_the_features_alone_and_rounds_them_better():
    tower, smooth = small_tower(size=64), small_tower(size=64)
    for block in tower.layers:  # one channel is large, as some of SigLIP's are
        block.layer_norm2.weight[5] *= 100
        block.mlp.fc1.weight[:, 5] /= 100
    fill(smooth, with_updates(tower.state_dict(), smoothing(tower, PIXELS)))
    torch.testing.assert_close(smooth(PIXELS), tower(PIXELS), atol=1e-3, rtol=0)
    assert rounding_error(smooth) < 0.5 * rounding_error(tower)


def test_pruning_takes_the_parts_that_do_nothing():
    tower = small_tower(size=64)
    for block in tower.layers:
        block.self_attn["out_proj"].weight[:, :64] = 0
        block.mlp.fc2.weight[:, ::2] = 0
    expected = tower(PIXELS)
    prune(tower, Shape(64, heads=1, units=256), PIXELS)
    assert tower.layers[0].mlp.fc1.weight.shape == (256, 128)
    torch.testing.assert_close(tower(PIXELS), expected, atol=1e-4, rtol=0)
