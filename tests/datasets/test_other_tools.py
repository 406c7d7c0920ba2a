"""Conventions of other tools that would silently change a figure."""

import pytest

import capnet
from tests.support import draw_dataset, write_csv


@pytest.mark.parametrize(
    "form",
    [
        "<start> {} <end>",
        "startseq {} endseq",
        "<s>{}</s><pad><pad>",
        "[CLS] {} [SEP] [PAD]",
        "<|startoftext|>{}<|endoftext|>",
    ],
)
def test_markers_are_no_words(tmp_path, form):
    def scores(form):
        texts = {
            "captions": ["the end of a road", "a cat"],
            "references": ["a long road", "a cat asleep"],
        }
        for name, captions in texts.items():
            rows = [(f"{n}.jpg", form.format(text)) for n, text in enumerate(captions)]
            write_csv(tmp_path / f"{name}.csv", [("image", "caption"), *rows])
        return capnet.score(tmp_path / "captions.csv", tmp_path / "references.csv")

    assert scores(form) == scores("{}")


@pytest.mark.parametrize("folders", [("train_images", "test_images"), ("partial-train", "eval")])
def test_the_hubs_split_folders_keep_test_photos_out_of_training(tmp_path, folders):
    for seed, name in enumerate(folders):
        draw_dataset(tmp_path / name, 12, seed)
    dataset = capnet.load_dataset(tmp_path)
    assert {example.photo.parent.name for example in dataset.train + dataset.dev} == {folders[0]}
    assert [example.photo.parent.name for example in dataset.test] == [folders[1]] * 12
