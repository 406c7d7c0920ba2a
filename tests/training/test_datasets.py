"""What a run does with its datasets' columns, and with scripts that have no spaces."""

import json
import shutil

import pytest

import capnet
from capnet.model.folder import load_model
from capnet.training.checkpoint import CHECKPOINT_FILE, Checkpoint
from tests.support import draw_dataset, write_csv

ONE_EPOCH = {"training.epochs": 1, "text.min_count": 1}


def dataset(folder, header, caption, seed=0):
    names = draw_dataset(folder, 4, seed)
    write_csv(folder / "captions.csv", [header, *((name, "unused", caption) for name in names)])
    return folder


def words_of(result):
    return set(load_model(result.folder).vocabulary.words)


def test_each_dataset_of_a_config_can_name_its_own_columns(config, tmp_path):
    dataset(tmp_path / "a", ("pic", "caption", "en"), "first")
    dataset(tmp_path / "b", ("Bild", "en", "de"), "second", seed=1)
    write_csv(tmp_path / "texts.csv", [("by", "words"), ("unused", "third")])
    listed = [
        {"path": "a"},
        {"path": "b", "image_column": "Bild", "caption_column": "de"},
        {"path": "texts.csv", "photos": False, "caption_column": "words"},
    ]
    overrides = ONE_EPOCH | {"datasets": listed, "training.language_epochs": 1}
    result = capnet.train(
        config,
        data=tmp_path,
        out=tmp_path / "run",
        overrides=overrides,
        image_column="pic",
        caption_column="en",
    )
    assert words_of(result) == {"first", "second", "third"}


@pytest.fixture
def chinese(tmp_path):
    return dataset(tmp_path / "chinese", ("image", "by", "caption"), "一只 小狗")


def test_a_model_made_from_a_released_english_one_cuts_chinese(trained, chinese, tmp_path):
    base = shutil.copytree(trained.folder, tmp_path / "base")
    stored = json.loads((base / "config.json").read_text())
    del stored["tokenizer"]
    (base / "config.json").write_text(json.dumps(stored))
    overrides = ONE_EPOCH | {"init": str(base)}
    result = capnet.train("finetune", data=chinese, out=tmp_path / "run", overrides=overrides)
    assert words_of(result) - words_of(trained) == set("一只小狗")


def test_a_released_run_on_chinese_words_keeps_them(config, chinese, tmp_path, monkeypatch):
    def train(config, out, overrides, **options):
        return capnet.train(
            config, data=tmp_path, out=tmp_path / out, overrides=overrides, **options
        )

    overrides = ONE_EPOCH | {"datasets": [{"path": "chinese"}]}
    assert words_of(train(config, "new", overrides)) == set("一只小狗")
    train(config, "old", overrides | {"text.always_cut_unspaced": False})
    checkpoint = Checkpoint.load(path := tmp_path / "old" / CHECKPOINT_FILE)
    del checkpoint.config["text.always_cut_unspaced"]
    checkpoint.config["datasets"] = [
        {"path": "chinese", "weight": 1, "photos": True, "stand_ins": 0}
    ]
    with monkeypatch.context() as patch:
        patch.setattr("capnet.training.checkpoint.FORMAT_VERSION", 1)
        checkpoint.save(path)

    assert words_of(train(config, "old", overrides, resume=True)) == {"一只", "小狗"}
    tuned = train("finetune", "tuned", overrides | {"init": str(tmp_path / "old")})
    assert words_of(tuned) == {"一只", "小狗"}
