import os
import shutil
import signal

import pytest

from capnet.training.checkpoint import Checkpoint
from tests.support import draw_dataset, run_process, same_weights

STEP = "capnet.training.trainer:Trainer._step"


@pytest.mark.skipif(os.name == "nt", reason="no SIGKILL")
def test_kills_during_extraction_training_and_saving_change_no_weight(
    cli, config, shapes, trained, tmp_path
):
    command = ["train", config, "--data", shapes, "--out", tmp_path, "--device", "cpu", "--resume"]

    def epochs_after(plan, status=-signal.SIGKILL):
        done = run_process(*command, SIGNAL_AT=plan)
        assert done.returncode == status
        assert "Traceback" not in done.stderr
        path = tmp_path / "checkpoint.safetensors"
        return len(Checkpoint.load(path).history) if path.exists() else 0

    # In the third write to the cache, with its rows on disk but not yet listed.
    assert epochs_after("os:fsync:4:SIGKILL") == 0
    counts = cli("features", shapes, "--model", trained.folder).out
    assert counts == "296 encoded, 64 already cached, 0 skipped\n"
    assert epochs_after("capnet.training.epochs:save_model:1:SIGKILL") == 1
    assert epochs_after(f"{STEP}:40:SIGKILL") == 3  # 16 steps an epoch
    assert epochs_after(f"{STEP}:20:SIGINT", status=130) == 4

    result = cli(*command)
    assert result.status == 0
    assert "resuming after epoch 4" in result.err
    for file in ("model.safetensors", "checkpoint.safetensors"):
        assert same_weights(tmp_path / file, trained.folder / file)


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "run")


@pytest.mark.parametrize(
    ("more", "message"),
    [([], "Add --resume"), (["--resume", "--set", "seed=5"], "began with seed=0, not 5")],
)
def test_a_run_is_neither_overwritten_nor_resumed_as_another(
    cli, config, shapes, run, more, message
):
    result = cli("train", config, "--data", shapes, "--out", run, *more)
    assert result.status == 2
    assert message in result.err


def test_resuming_on_other_data_is_refused(cli, config, run, tmp_path):
    draw_dataset(tmp_path / "other", 20, seed=4)
    result = cli("train", config, "--data", tmp_path / "other", "--out", run, "--resume")
    assert result.status == 2
    assert "differ from those that this run began with" in result.err


def test_a_model_without_its_checkpoint_is_not_overwritten(cli, config, shapes, run):
    (run / "checkpoint.safetensors").unlink()
    result = cli("train", config, "--data", shapes, "--out", run, "--resume")
    assert result.status == 2
    assert "would overwrite" in result.err


def test_resuming_a_finished_run_restores_its_model(cli, config, shapes, run, trained):
    (run / "model.safetensors").unlink()
    assert cli("train", config, "--data", shapes, "--out", run, "--resume").status == 0
    assert same_weights(run / "model.safetensors", trained.folder / "model.safetensors")
