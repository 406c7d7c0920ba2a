"""Training on the fake GPU gives the CPU's result, and never makes the host wait within a step."""

import json
import math
import re
from contextlib import contextmanager
from importlib import import_module
from unittest import mock

import pytest
import torch

import capnet
from capnet.model.folder import load_model
from capnet.storage.configs import load_config
from capnet.text import names as names_module
from capnet.training import stages
from capnet.training.board import Board
from capnet.training.config import Config
from capnet.training.finetune.rehearsal import Rehearsal
from capnet.training.objectives import Likelihood
from capnet.training.splits import Split
from capnet.training.stages import Stage, StageKind
from capnet.training.trainer import Trainer
from tests.devices.fake_gpu import DeviceError
from tests.devices.support import NAME, second_device, waits_in
from tests.support import GATED, NAMES, SHAPES, draw_dataset, same_weights, write_csv

# What `torch.use_deterministic_algorithms` refuses on CUDA, by its documentation.
UNREPEATABLE = re.compile(
    r"(pool.d|upsample.*|reflection_pad.d|sampler.*)_backward|unpool|nll_loss2d|ctc_loss"
    r"|embedding_bag|::put|histc|median|scatter_reduce"
)
TEXTS = {"path": "texts.csv", "photos": False, "stand_ins": 6}
RUNS = {
    "merge": {},
    "inject": {"model.architecture": "inject"},
    "gru": {"model.language": "gru", "model.layers": 2},
    "gated, with language and stand-in photos": GATED
    | {"datasets": [{"path": "photos"}, TEXTS], "training.language_epochs": 1},
    "open vocabulary": GATED
    | {"datasets": [{"path": "photos"}, TEXTS], "model.open_vocabulary": True},
    "encoder tuning": {"training.encoder_blocks": 1},
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    draw_dataset(root / "photos", 20)
    rows = [(i, f"a yellow {SHAPES[i % 3]} on white") for i in range(6)]
    write_csv(root / "texts.csv", [("id", "caption"), *rows])
    header = names_module.SHIPPED_NAMES.read_text().partition("\n")[0]
    (root / "names.tsv").write_text("\n".join([header, *NAMES]))
    return root


@pytest.fixture
def train(config, root, tmp_path, monkeypatch):
    """Four steps an epoch, and no sheet of photos, which takes longer to draw than they do."""
    monkeypatch.setattr(names_module, "SHIPPED_NAMES", root / "names.tsv")
    monkeypatch.setattr("capnet.training.trainer._FEWEST_STEPS", 4)
    monkeypatch.setattr(Board, "add", lambda *_: None)

    def run(device, overrides, out=None, config=config):
        short = {"datasets": [{"path": "photos"}], "training.epochs": 1, "decoding.max_length": 7}
        out = tmp_path / (out or device)
        return capnet.train(
            config, data=root, out=out, overrides=short | overrides, device=device, resume=True
        )

    return run


def assert_same_result(ours, expected):
    assert ours.history == [pytest.approx(epoch, rel=1e-3, abs=1e-4) for epoch in expected.history]
    weights, wanted = (load_model(run.folder).network.state_dict() for run in (ours, expected))
    # Its gradient is only rounding, which Adam scales up: a softmax ignores a shift of every key.
    for tensors in (weights, wanted):
        tensors.pop("attention.key_value.bias", None)
    torch.testing.assert_close(weights, wanted, atol=2e-3, rtol=1e-3)


@contextmanager
def stopped_after_one_epoch():
    run_epoch, allowed = Trainer.run_epoch, [True]
    with (
        mock.patch.object(Trainer, "run_epoch", lambda *a: allowed.pop() and run_epoch(*a)),
        pytest.raises(IndexError),
    ):
        yield


@pytest.mark.parametrize("name", RUNS)
def test_training_gives_the_cpus_result_and_no_step_waits(train, activity, name):
    expected = train("cpu", RUNS[name])
    with waits_in(Trainer, "_step") as steps:
        assert_same_result(train(NAME, RUNS[name]), expected)
    assert len(steps) >= 4
    assert steps == [[]] * len(steps)
    if name != "encoder tuning":
        assert [op.name() for op in activity.operators if UNREPEATABLE.search(op.name())] == []


@pytest.mark.parametrize("name", ["merge", "open vocabulary"])
def test_reward_training_gives_the_cpus_result_and_waits_only_for_its_draws(train, activity, name):
    overrides = RUNS[name] | {"datasets": [{"path": "photos"}], "reward.epochs": 1}
    expected = train("cpu", overrides)
    with waits_in(Trainer, "_step") as steps:
        assert_same_result(train(NAME, overrides), expected)
    # Once for the seeds, and after each four of the search's eight steps.
    assert [1 < len(waits) <= 3 for waits in steps] == [False] * 4 + [True] * 4


def test_fine_tuning_gives_the_cpus_result_and_no_step_waits(train, activity, open_run):
    """Twice, because a model that has been fine-tuned also rehearses the photos of that time."""
    start = open_run
    for number in range(2):
        overrides = {"init": str(start), "finetune.rehearsal": 0.02}
        expected = train("cpu", overrides, f"cpu {number}", "finetune")
        with waits_in(Trainer, "_step") as steps, waits_in(Rehearsal, "__call__") as rehearsed:
            ours = train(NAME, overrides, f"device {number}", "finetune")
        assert_same_result(ours, expected)
        assert ours.report == expected.report
        assert len(steps) > len(rehearsed) >= 2
        assert steps == [[]] * len(steps)
        start = expected.folder


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_resumed_run_is_the_unbroken_one(train, monkeypatch, is_fused):
    """CUDA's optimiser is fused, and keeps its count of steps on the device. MPS's is not."""
    optimizer = import_module("torch.optim.optimizer")
    monkeypatch.setattr(optimizer, "_get_fused_kernels_supported_devices", lambda: [NAME])
    with second_device(has_fused_optimiser=is_fused):
        whole = train(NAME, {"training.epochs": 2}, "whole")
        with stopped_after_one_epoch():
            train(NAME, {"training.epochs": 2})
        with waits_in(Trainer, "_step") as steps:
            resumed = train(NAME, {"training.epochs": 2})
    assert steps == [[]] * 4
    assert same_weights(*(run.folder / "checkpoint.safetensors" for run in (whole, resumed)))


def test_features_stay_on_the_device_if_they_fit_and_are_streamed_if_not(train, monkeypatch):
    read, reads, results = Split._read, [], []
    monkeypatch.setattr(Split, "_read", lambda *given: reads.append(1) or read(*given))
    step, counts = Trainer._step, []

    def counted(*arguments):
        before = len(reads)
        loss = step(*arguments)
        counts.append(len(reads) - before)
        return loss

    monkeypatch.setattr(Trainer, "_step", counted)
    for free in (10**6, 1000):
        with (
            second_device(free_memory=lambda device, free=free: free),
            waits_in(Trainer, "_step") as steps,
        ):
            results.append(train(NAME, {}, f"free-{free}"))
        assert steps == [[]] * 4
    assert counts == [0] * 4 + [1] * 4
    assert same_weights(*(run.folder / "model.safetensors" for run in results))


@pytest.fixture
def batches(monkeypatch):
    """The size and learning rate of each step."""
    taken, step = [], Trainer._step

    def noted(trainer, objective, photos, rate):
        taken.append((len(photos), rate))
        return step(trainer, objective, photos, rate)

    monkeypatch.setattr(Trainer, "_step", noted)
    return taken


@pytest.fixture
def plain_config(tiny_weights, tmp_path):
    """It sets neither the batch size nor the learning rate."""
    path = tmp_path / "plain.yaml"
    model = {"embedding": 8, "hidden": 8, "image": 8, "feed_forward": [8]}
    encoder = {"name": "tiny", "weights": str(tiny_weights)}
    path.write_text(json.dumps({"encoder": encoder, "model": model}))
    return path


def test_a_run_keeps_the_larger_batches_of_its_gpu_when_resumed_on_the_cpu(
    train, activity, batches, plain_config, monkeypatch, tmp_path
):
    monkeypatch.setattr(stages, "_FEWEST_STEPS", 4)
    overrides = {"datasets": [{"path": "photos", "weight": 24}], "training.epochs": 2}
    with stopped_after_one_epoch():
        train(NAME, overrides, "run", plain_config)
    train("cpu", overrides, "run", plain_config)
    assert [size for size, _ in batches] == [96] * 8  # 16 photos, 24 times an epoch
    assert max(rate for _, rate in batches) == pytest.approx(0.006, rel=0.01)
    assert batches[4][1] == pytest.approx(0.003 * (1 + math.cos(math.pi * 0.4125 / 0.85)))


@pytest.mark.parametrize(
    ("device", "photos", "overrides", "factor"),
    [
        ("cuda", 6000, {}, 4),
        ("mps", 6000, {}, 4),
        ("cuda", 3000, {}, 2),
        ("cuda", 2000, {}, 1),
        ("cpu", 6000, {}, 1),
        ("cuda", 6000, {"training.batch_size": 24}, 1),
        ("cuda", 6000, {"training.learning_rate": 0.003}, 1),
        ("cuda", 6000, {"reward.learning_rate": 0.001}, 1),
        ("cuda", 6000, {"training.encoder_blocks": 1}, 1),
    ],
)
def test_batches_grow_on_a_gpu_unless_the_config_or_a_small_dataset_forbids(
    device, photos, overrides, factor
):
    stage = Stage(StageKind.CAPTIONS, 1, 0.1, [(Likelihood(range(photos), 0), 1)])
    settings = load_config(Config, "flickr8k-gated", overrides)
    assert stages.batch_factor(settings, [stage], torch.device(device)) == factor


@pytest.mark.parametrize(
    "module", ["training.batches", "training.swaps", "training.presence", "encoders.encoder"]
)
def test_a_tensor_that_is_left_on_the_host_is_noticed(train, activity, monkeypatch, module):
    monkeypatch.setattr(f"capnet.{module}.to_device", lambda tensor, device: tensor)
    with pytest.raises(DeviceError, match="same device"):
        train(NAME, RUNS["open vocabulary"])
