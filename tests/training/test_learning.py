import multiprocessing
import shutil
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import capnet
from capnet.model.folder import load_model
from capnet.model.parts import ImageProjection
from capnet.training.validation import validate
from tests.support import draw_dataset, needs_cuda, same_weights, write_csv

QUICK = {"training.epochs": 2}


def accuracy(run, folder, **drawing):
    """The share of new drawings whose colour and shape are both named."""
    truth = draw_dataset(folder, 45, seed=99, **drawing)
    captions = capnet.Captioner.load(run).caption([folder / name for name in truth])
    return sum(c.text == t for c, t in zip(captions, truth.values(), strict=True)) / len(truth)


def test_a_model_names_colour_and_shape_on_unseen_drawings(trained, tmp_path):
    assert accuracy(trained.folder, tmp_path) >= 0.9
    best = trained.history[trained.best_epoch - 1]
    assert best["dev/loss_shuffled_images"] > best["dev/loss"] + 0.3


def test_with_the_image_cut_off_it_cannot_and_training_warns(
    config, shapes, tmp_path, monkeypatch, caplog
):
    see = ImageProjection.forward
    monkeypatch.setattr(ImageProjection, "forward", lambda self, vectors: see(self, vectors * 0))
    result = capnet.train(config, data=shapes, out=tmp_path / "run")
    assert accuracy(result.folder, tmp_path / "new") < 0.2
    assert "the image does not matter" in caplog.text


def test_the_inject_baseline_learns_too(config, shapes, tmp_path, caplog):
    capnet.train(config, data=shapes, out=tmp_path, overrides={"model.architecture": "inject"})
    assert accuracy(tmp_path, tmp_path / "new") >= 0.8
    assert "the image does not matter" not in caplog.text


@needs_cuda
def test_mixed_precision_on_cuda_learns_and_repeats(config, shapes, tmp_path):
    for name in "ab":
        capnet.train(config, data=shapes, out=tmp_path / name, device="cuda")
    assert accuracy(tmp_path / "a", tmp_path / "new") >= 0.9
    assert same_weights(tmp_path / "a/model.safetensors", tmp_path / "b/model.safetensors")


def test_tensorboard_gets_curves_and_captioned_photos(trained):
    events = EventAccumulator(str(trained.folder / "tensorboard")).Reload()
    for name in ("train/loss", "dev/cider", "dev/distinct_captions", "dev/loss_shuffled_images"):
        expected = [figures[name] for figures in trained.history]
        assert [event.value for event in events.Scalars(name)] == pytest.approx(expected)
    assert events.Images("dev/samples")[-1].step == len(trained.history)


def test_the_best_dev_cider_is_kept_and_patience_stops_the_run(
    config, shapes, tmp_path, monkeypatch
):
    ciders, biases = iter([10, 50, 40, 45, 99]), []

    def scripted(model, *splits):
        biases.append(model.network.feed_forward.output.bias.detach().cpu().clone())
        result = validate(model, *splits)
        return replace(result, figures=result.figures | {"dev/cider": next(ciders)})

    monkeypatch.setattr("capnet.training.epochs.validate", scripted)
    result = capnet.train(config, data=shapes, out=tmp_path, overrides={"training.patience": 2})
    assert (result.best_epoch, len(result.history)) == (2, 4)
    assert torch.equal(load_model(tmp_path).network.feed_forward.output.bias, biases[1])


def test_twenty_photos_with_one_caption_each_train(config, tmp_path):
    names = draw_dataset(tmp_path, 20)
    rows = [(name, f"Rex{i} the café-dog's Пёс{i}") for i, name in enumerate(names)]
    write_csv(tmp_path / "captions.csv", [("image", "caption"), *rows])
    capnet.train(config, data=tmp_path, out=tmp_path / "run")
    captioner = capnet.Captioner.load(tmp_path / "run")
    assert len(captioner.vocabulary) == 3 + 2 * 16  # the 4 held-out photos give no words
    assert "the café-dog's пёс" in captioner.caption(tmp_path / rows[0][0])[0].text


def test_finetuning_adds_new_words_and_keeps_the_old(trained, tmp_path):
    draw_dataset(tmp_path / "mine", 90, seed=1, colours=("yellow", "red"))
    overrides = {"init": str(trained.folder), "training.learning_rate": 0.005}
    capnet.train("finetune", data=tmp_path / "mine", out=tmp_path / "run", overrides=overrides)
    before, after = load_model(trained.folder), load_model(tmp_path / "run")
    assert after.vocabulary.words == (*before.vocabulary.words, "yellow")
    assert after.trained_on > before.trained_on
    assert accuracy(tmp_path / "run", tmp_path / "new", colours=("yellow", "red")) >= 0.8


def test_finetuning_starts_from_the_earlier_model(trained, shapes, tmp_path):
    overrides = {"init": str(trained.folder), "training.learning_rate": 1e-9, "training.epochs": 1}
    overrides["finetune.min_dev_photos"] = 0  # the same dev split
    result = capnet.train("finetune", data=shapes, out=tmp_path, overrides=overrides)
    before = trained.history[trained.best_epoch - 1]["dev/loss"]
    assert result.history[0]["dev/loss"] == pytest.approx(before, abs=1e-3)


def test_glove_vectors_start_the_embedding(config, shapes, tmp_path):
    (tmp_path / "glove.txt").write_text("zebra 9 9 9\nred 0.5 -1 2\n")
    overrides = {"text.word_vectors": str(tmp_path / "glove.txt"), "model.embedding": 3}
    overrides |= {"training.learning_rate": 1e-9, "training.epochs": 1}
    capnet.train(config, data=shapes, out=tmp_path, overrides=overrides)
    model = load_model(tmp_path)
    (red,) = model.network.embedding.weight[model.vocabulary.encode(["red"])].tolist()
    assert red == pytest.approx([0.5, -1, 2])


def test_bad_photos_copies_of_test_photos_and_long_captions_are_reported(cli, config, tmp_path):
    draw_dataset(tmp_path, 30)
    dataset = capnet.load_dataset(tmp_path)
    dataset.train[0].photo.write_bytes(b"broken")
    shutil.copy(dataset.test[0].photo, dataset.train[1].photo)
    settings = ["--set", "text.max_length=4", "--set", "training.epochs=1"]
    result = cli("train", config, "--data", tmp_path, "--out", tmp_path / "run", *settings)
    assert result.status == 1
    assert f"skipped {dataset.train[0].photo}: not an image" in result.err
    assert f"also in dev or test, such as {dataset.train[1].photo}" in result.err
    assert "22 photos" in result.err
    assert "22 caption(s) cut to 4 words" in result.err


def _train(config, data, out):
    capnet.train(config, data=data, out=out, overrides=QUICK)


def test_training_under_spawn_gives_the_same_model(config, shapes, tmp_path):
    child = multiprocessing.get_context("spawn").Process(
        target=_train, args=(config, shapes, tmp_path / "a")
    )
    child.start()
    child.join(240)
    assert child.exitcode == 0
    _train(config, shapes, tmp_path / "b")
    assert same_weights(tmp_path / "a/model.safetensors", tmp_path / "b/model.safetensors")


def test_validation_leaves_the_model_as_it_was(config, shapes, tmp_path, monkeypatch):
    unchanged = []

    def watched(model, *splits):
        before = {name: tensor.clone() for name, tensor in model.network.state_dict().items()}
        result = validate(model, *splits)
        after = model.network.state_dict()
        unchanged.append(all(torch.equal(before[name], after[name]) for name in before))
        assert model.network.training
        return result

    monkeypatch.setattr("capnet.training.epochs.validate", watched)
    capnet.train(config, data=shapes, out=tmp_path, overrides={"training.epochs": 1})
    assert unchanged == [True]


def test_a_model_and_its_fine_tuned_heirs_cut_text_as_training_did(config, shapes, tmp_path):
    overrides = {"training.epochs": 1, "text.letters_only": True}
    capnet.train(config, data=shapes, out=tmp_path / "a", overrides=overrides)
    overrides = {"training.epochs": 1, "init": str(tmp_path / "a")}
    capnet.train("finetune", data=shapes, out=tmp_path / "b", overrides=overrides)
    for run in "ab":
        captioner = capnet.Captioner.load(tmp_path / run)
        (caption,) = captioner.caption(shapes / "0-0000.png", prefix="a blue-red 2")
        assert caption.words[:3] == ("a", "blue", "red")
