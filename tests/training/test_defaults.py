import json
import shutil

import pytest

import capnet
from tests.support import draw_dataset, write_csv


@pytest.mark.parametrize(("overrides", "cut"), [({}, 0), ({"text.max_length": 30}, 8)])
def test_long_captions_are_cut_only_if_the_config_says_so(config, tmp_path, caplog, overrides, cut):
    rows = [(name, " and ".join([text] * 8)) for name, text in draw_dataset(tmp_path, 12).items()]
    write_csv(tmp_path / "captions.csv", [("image", "caption"), *rows])
    with caplog.at_level("INFO"):
        overrides = overrides | {"training.epochs": 1}
        capnet.train(config, data=tmp_path, out=tmp_path / "run", overrides=overrides)
    assert f" {cut} caption(s) cut" in caplog.text


def test_a_run_holds_no_path_that_was_not_given(config, tiny_weights, tmp_path, monkeypatch):
    (name, *_), run = draw_dataset(tmp_path / "photos", 12), tmp_path / "run"
    (tmp_path / "w").mkdir()
    shutil.copy(tiny_weights, tmp_path / "w/model.safetensors")
    monkeypatch.chdir(tmp_path)
    capnet.train(
        config, data="photos", out="run", overrides={"encoder.weights": "./w", "training.epochs": 1}
    )
    assert json.loads((run / "config.json").read_text())["encoder"]["weights"]["source"].startswith(
        "./w"
    )
    assert [f for f in run.rglob("*.*") if bytes(tmp_path) in f.read_bytes()] == []
    monkeypatch.chdir("photos")
    assert capnet.Captioner.load(run, no_cache=True).caption(name)[0].text
