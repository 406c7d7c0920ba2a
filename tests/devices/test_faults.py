"""What CUDA, MPS and Windows do that a CPU under Linux does not."""

import errno
import os
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models
from torch.overrides import TorchFunctionMode

from capnet import CapnetError
from capnet.decoding import DecodingOptions, search
from capnet.encoders import Encoder, describe, siglip_text
from capnet.encoders.siglip import SIGLIP, Tower
from capnet.features.cache import FeatureCache
from capnet.features.texts import TextEmbedder
from capnet.model import ModelConfig, build_model
from capnet.runtime.devices import pick_device
from capnet.runtime.processes import ProcessGroup, Shard
from capnet.storage import writing
from capnet.text.vocabulary import Vocabulary
from capnet.training import objectives
from capnet.training.config import RewardConfig, TextConfig, TrainingConfig
from capnet.training.loss import word_loss
from capnet.training.stages import Stage, StageKind
from capnet.training.stand_ins import TextOnly
from capnet.training.swaps import NameSwaps
from capnet.training.trainer import Trainer
from tests.devices.fake_gpu import CPU, DEVICE
from tests.devices.support import second_device
from tests.model.test_open_vocabulary import random_network
from tests.training.gradients import problem


class Card(TorchFunctionMode):
    """A CUDA card whose tensors stay on the CPU. One that is too old fails at its first kernel."""

    is_too_old = False
    has_bfloat16 = True

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def on_cpu(value):
            if not (isinstance(value, torch.device) and value.type == "cuda"):
                return value
            if self.is_too_old:
                raise RuntimeError("CUDA error: no kernel image is available for execution")
            return CPU

        return function(*map(on_cpu, args), **{k: on_cpu(v) for k, v in (kwargs or {}).items()})


@pytest.fixture
def card(monkeypatch):
    def is_bf16_supported(including_emulation=True):
        return card.has_bfloat16 or including_emulation

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", is_bf16_supported)
    with Card() as card:
        yield card


def trainer_for(network, objective, processes):
    stage = Stage(StageKind.CAPTIONS, 1, 0.1, [(objective, 1)])
    return Trainer(network, stage, TrainingConfig(), processes)


def test_a_card_too_old_for_the_build_gives_way_to_the_cpu(card, caplog, monkeypatch):
    assert pick_device().type == "cuda"
    card.is_too_old = True
    assert pick_device() == CPU
    assert "no kernel image" in caplog.text
    with pytest.raises(CapnetError, match=r'no kernel image.*`device="cpu"`'):
        pick_device("cuda")
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(CapnetError, match="no kernel image"):
        pick_device()


@pytest.mark.parametrize(
    ("has_bfloat16", "dtype", "gradient"), [(True, torch.bfloat16, 1), (False, torch.half, 2**16)]
)
def test_training_is_in_bfloat16_where_the_card_has_it_and_else_scaled(
    card, has_bfloat16, dtype, gradient
):
    card.has_bfloat16, (network, _), seen = has_bfloat16, problem(), []

    class Objective(SimpleNamespace):
        def __call__(self, network, photos):
            seen.append((torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")))
            assert not torch.is_autocast_cache_enabled()  # it could keep casts with no gradient
            return network.norm.bias[0], torch.zeros(())

    objective = Objective(data=[0], size=len)
    trainer = trainer_for(network, objective, ProcessGroup(torch.device("cuda"), Shard()))
    trainer.gradients(objective, [0])
    assert seen == [(True, dtype)]
    assert network.norm.bias.grad[0] == gradient


def test_reward_training_draws_outside_mixed_precision(monkeypatch):
    """Before torch 2.13, weights cast in inference mode are kept, and then give no gradient."""
    vocabulary, in_autocast = Vocabulary(["dogs", "run"]), []
    network = build_model(ModelConfig(), len(vocabulary), 8)
    data = TextOnly([["dogs run"], ["dogs"]], network.image, vocabulary, TextConfig())
    objective = objectives.SelfCritical(
        data, RewardConfig(likelihood=0), vocabulary, DecodingOptions()
    )

    def noted(*arguments):
        in_autocast.append(torch.is_autocast_enabled("cpu"))
        return search(*arguments)

    monkeypatch.setattr(objectives, "search", noted)
    with torch.autocast("cpu"):
        loss, _ = objective(network, [0, 1])
    loss.backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []
    assert in_autocast == [False]


def test_the_lstm_stays_out_of_mixed_precision():
    """cuDNN's would run in float16 under bfloat16, where small gradients vanish unscaled."""
    (network, photos), in_autocast = problem(), []
    note = lambda *_: in_autocast.append(torch.is_autocast_enabled("cpu"))  # noqa: E731
    network.language.register_forward_pre_hook(note)
    network.norm.register_forward_pre_hook(note)
    with torch.autocast("cpu"), torch.no_grad():
        word_loss(network, photos.batch([0]))
    assert in_autocast == [False, True]


def test_the_loss_of_an_open_vocabulary_in_bfloat16_is_near_that_in_fp32():
    network, vocabulary = random_network()
    data = TextOnly([["a name0 runs", "a name7"]] * 20, network.image, vocabulary, TextConfig())
    data.features = lambda photos: torch.randn(len(photos), 50, 64)
    objective, losses = objectives.Likelihood(data, 0.1, NameSwaps(network, 0.3)), []
    for is_mixed in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", enabled=is_mixed), torch.no_grad():  # as a GPU works it out
            losses.append(float(objective(network, range(20))[0]))
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert losses[1] != losses[0]


def test_several_processes_use_nothing_deprecated_and_exchange_no_buffer(tmp_path, monkeypatch):
    network, photos = problem()
    objective = objectives.Likelihood(photos, 0.1)
    meeting = (tmp_path / "meeting").as_uri()
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    torch.distributed.init_process_group("gloo", meeting, rank=0, world_size=1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", FutureWarning)
            trainer = trainer_for(network, objective, ProcessGroup(CPU, Shard(0, 2)))
    finally:
        torch.distributed.destroy_process_group()
    assert list(trainer._distributed.buffers()) == []


def test_the_text_tower_is_run_by_one_thread_at_a_time(
    activity, tiny_weights, tmp_path, monkeypatch
):
    words = [f"word{number}" for number in range(20)]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "word0"))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tower = siglip_text.TextTower(width=64, depth=1)
    tower.head = torch.nn.Linear(64, 768)
    monkeypatch.setattr(siglip_text, "tokenizer_file", lambda: tmp_path / "tokenizer.json")
    monkeypatch.setattr(siglip_text.TextEncoder, "_tower", lambda _: tower)
    embed = TextEmbedder(Encoder(describe("siglip", str(tiny_weights)), DEVICE, no_cache=True))
    threads, activity.pause = torch.get_num_threads(), 1e-3
    torch.set_num_threads(4)
    try:
        with ThreadPoolExecutor(2) as pool:
            forwards, backwards = pool.map(embed, [words, words[::-1]])
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(forwards, backwards.flip(0))
    assert len(forwards.unique(dim=0)) == len(words)


@pytest.mark.parametrize("speed", ["fast", "balanced"])
def test_siglip_pools_its_patches_in_a_way_that_mps_can(activity, speed):
    torch.manual_seed(0)
    tower = Tower(SIGLIP.speeds[speed], width=64, depth=4).requires_grad_(False)
    pixels = torch.randn(2, 3, 16 * tower.side, 16 * tower.side)
    expected = tower(pixels)
    torch.testing.assert_close(tower.to(DEVICE)(pixels.to(DEVICE)).cpu(), expected)


def test_attention_and_the_search_use_no_operator_that_mps_lacks():
    config = ModelConfig(architecture="gated", embedding=8, hidden=8, attention_heads=2)
    network, features = build_model(config, 12, 5).eval(), torch.randn(2, 50, 5)
    with second_device() as activity:
        search(network.to(DEVICE), features.to(DEVICE), DecodingOptions(max_length=3))
    assert torch.ops.aten.topk.default in activity.operators


def refusal(number):
    error = PermissionError(errno.EACCES, "Access is denied")
    error.winerror = number
    return error


def test_a_folder_that_windows_will_not_let_be_written_is_refused_at_once(tmp_path, monkeypatch):
    """There `os.access` does not know a folder's permissions, and only the attempt fails."""
    attempts, real_open = [], os.open

    def denied(path, *arguments, **keywords):
        if not Path(path).is_relative_to(tmp_path):
            return real_open(path, *arguments, **keywords)
        attempts.append(path)
        assert len(attempts) < 100, "it would go on for hours"
        raise refusal(5)

    monkeypatch.setattr(os, "open", denied)
    monkeypatch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    with pytest.raises(CapnetError, match="cannot write: Access is denied"):
        writing.check_writable(tmp_path / "captions.txt", overwrite=False)


def test_the_check_of_a_folder_leaves_nothing_in_it(tmp_path):
    writing.check_writable(tmp_path / "captions.txt", overwrite=False)
    assert list(tmp_path.iterdir()) == []


def test_two_jobs_that_start_a_cache_never_replace_its_header(tiny_encoder, monkeypatch):
    """Windows refuses that while the other is reading it."""
    both_found_none, in_turn, replace = threading.Barrier(2), threading.Lock(), os.replace

    def replace_on_windows(source, target):
        with suppress(threading.BrokenBarrierError):
            both_found_none.wait(timeout=1)
        with in_turn:
            if os.path.exists(target):
                raise refusal(5)
            replace(source, target)

    def job(digest):
        cache = FeatureCache(tiny_encoder.spec, (2,))
        cache.put({digest: np.ones(2)})
        return list(cache.get([digest]))

    monkeypatch.setattr(os, "replace", replace_on_windows)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(job, "ab")) == [["a"], ["b"]]


@pytest.mark.parametrize(("refusals", "content"), [(2, "new"), (99, "old")])
def test_a_file_that_windows_holds_for_a_moment_is_still_replaced(
    tmp_path, monkeypatch, refusals, content
):
    (path := tmp_path / "model").write_text("old")
    errors, replace = [refusal(32)] * refusals, os.replace

    def held(source, target):
        if errors:
            raise errors.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(CapnetError, match="cannot write") if content == "old" else nullcontext():
        writing.write_bytes(path, b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]
