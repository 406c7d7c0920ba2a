from pathlib import Path

import numpy as np
import pandas
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import capnet
from capnet.encoders import Encoder
from capnet.training.board import Board
from capnet.training.trainer import Trainer
from tests.support import draw_dataset, run_process, same_weights, write_csv

FLAGS = ("--vary", "model.language=lstm,gru", "--vary", "decoding.beam=1,3", "--seeds", 2)
SHORT = ("--set", "training.epochs=2", "decoding.max_length=6")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    draw_dataset(folder := tmp_path_factory.mktemp("data"), 40)
    return folder


@pytest.fixture(autouse=True)
def no_sheet(monkeypatch):
    monkeypatch.setattr(Board, "_sheet", lambda *_: np.zeros((2, 2, 3), np.uint8))


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given[1]) or original(*given))
    return calls


def test_a_study_killed_in_its_third_run_ends_as_an_unbroken_one(
    cli, config, data, tmp_path, monkeypatch
):
    command = "study", config, "--data", data, *FLAGS, *SHORT, "--out"
    epochs = counted(monkeypatch, Trainer, "run_epoch")
    encoded = counted(monkeypatch, Encoder, "pixels")
    whole = cli(*command, tmp_path / "whole")
    files = [photo for photo in encoded if isinstance(photo, Path)]
    assert (whole.status, len(epochs), len(files)) == (0, 2 * 2 * 2, 40)
    runs = pandas.read_csv(tmp_path / "whole/study.csv")
    assert len(runs) == 8
    own = runs[(runs["model.language"] == "gru") & (runs["decoding.beam"] == 1)]
    folders = [tmp_path / "whole/runs" / name for name in own.run]
    ciders = [capnet.evaluate(data, model=folder, beam=1).cider for folder in folders]
    assert list(own.cider) == pytest.approx(ciders, abs=1e-3)
    assert not same_weights(*(folder / "model.safetensors" for folder in folders))
    cell = f"{sum(ciders) / 2:.1f} ± {abs(ciders[0] - ciders[1]) / 2**0.5:.1f}"
    assert cell in whole.out.splitlines()[4]
    assert cell.replace("±", r"$\pm$") in (tmp_path / "whole/study.tex").read_text()
    assert (tmp_path / "whole/study.png").read_bytes().startswith(b"\x89PNG")

    plan = "capnet.training.trainer:Trainer.run_epoch:6:SIGKILL"
    assert run_process(*command, tmp_path / "killed", SIGNAL_AT=plan).returncode == -9
    epochs.clear()
    assert cli(*command, tmp_path / "killed").out == whole.out
    assert len(epochs) == 3
    assert pandas.read_csv(tmp_path / "killed/study.csv").equals(runs)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--vary", "model.language=lstm,rnn"], "model.language is 'rnn'"),
        (["--vary", "model.language"], "write key=values"),
        (["--vary", "model.layers=1,1"], "different values"),
        (["--vary", "seed=1,2"], "--seeds varies the seed"),
        (["--seeds", "0"], "1 or more"),
        (["--seeds", "5000"], "the limit is 1,000"),
    ],
)
def test_a_wrong_study_is_refused_before_any_run(cli, config, data, tmp_path, flags, message):
    result = cli("study", config, "--data", data, "--out", tmp_path / "study", *flags)
    assert (result.status, message in result.err) == (2, True), result.err
    assert not (tmp_path / "study").exists()


def test_a_persons_own_table_is_not_replaced(cli, config, data, tmp_path):
    (tmp_path / "study.md").write_text("mine")
    assert cli("study", config, "--data", data, "--out", tmp_path).status == 2
    assert (tmp_path / "study.md").read_text() == "mine"


def test_a_run_holds_its_config_its_history_and_its_loss_by_step(config, data, tmp_path):
    first = capnet.train(config, data=data, out=tmp_path / "a", overrides={"training.epochs": 2})
    assert yaml.safe_load((first.folder / "config.yaml").read_text())["text"]["min_count"] == 4
    again = capnet.train(first.folder / "config.yaml", data=data, out=tmp_path / "b")
    assert again.history == first.history
    table = pandas.read_csv(first.folder / "history.csv", index_col="epoch")
    assert table.loc[2].to_dict() == pytest.approx(first.history[1], rel=1e-5)
    events = EventAccumulator(str(first.folder / "tensorboard/steps")).Reload()
    (tag,) = events.Tags()["scalars"]
    steps = events.Scalars(tag)
    assert [step.step for step in steps] == list(range(1, 33))
    assert np.mean([s.value for s in steps[16:]]) == pytest.approx(first.history[1]["train/loss"])

    overrides = {"init": str(first.folder), "training.epochs": 1}
    tuned = capnet.train(
        "flickr8k-reward", data=data, out=tmp_path / "c", overrides=overrides | {"reward.epochs": 0}
    )
    assert capnet.train(tuned.folder / "config.yaml", data=data, out=tmp_path / "d").history


def test_dangling_endings_are_counted_only_in_english(config, tmp_path, caplog):
    captions = draw_dataset(tmp_path / "data", 12)
    rows = [(name, "ein Ding auf Weiß") for name in captions]
    write_csv(tmp_path / "data/captions.csv", [("image", "caption"), *rows])
    caplog.set_level("INFO", "capnet")
    overrides = {"training.epochs": 1}
    run = capnet.train(config, data=tmp_path / "data", out=tmp_path / "run", overrides=overrides)
    assert "distinct" in caplog.text
    assert "dangling" not in caplog.text.replace(str(tmp_path), "") + str(run.history)
