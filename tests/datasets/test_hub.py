"""Datasets by name, through the real hub client, against a small hub on this machine."""

import csv
import io
import json
import zipfile

import pytest

from capnet import CapnetError, load_dataset
from capnet.datasets.hub import NAMED
from tests.datasets.support import put, write_parquet
from tests.storage.test_downloads import hub  # noqa: F401

# ruff: noqa: F811

SPLITS = {"train": "train", "dev": "validation", "test": "test"}
SIZES = {"train": 12, "dev": 3, "test": 4}


def photos(shapes):
    dataset = load_dataset(shapes)
    return {split: dataset.split(split)[:size] for split, size in SIZES.items()}


def parquet_files(shapes, folder, rows):
    return {
        f"data/{SPLITS[split]}-00000-of-00001-2f8f.parquet": write_parquet(
            folder / "shard", [row for example in examples for row in rows(example)]
        ).read_bytes()
        for split, examples in photos(shapes).items()
    }


def cell(example):
    return {"image": {"bytes": example.photo.read_bytes(), "path": example.photo.name}}


def flickr8k(shapes, folder):
    """A row for each photo, with five columns of captions."""
    captions = lambda e: {f"caption_{n}": e.captions[0] for n in range(5)}  # noqa: E731
    return parquet_files(shapes, folder, lambda e: [cell(e) | captions(e)])


def coco(shapes, folder):
    """A row for each caption, with the photo in each."""
    row = lambda e: {"filename": e.photo.name, "cocoid": 7, "caption": e.captions[0]}  # noqa: E731
    return parquet_files(shapes, folder, lambda e: [cell(e) | row(e)] * 5)


def flickr30k(shapes, folder):
    """One table with a list of captions in each row, and the photos in a zip file."""
    rows = csv.writer(table := io.StringIO())
    rows.writerow(["raw", "sentids", "split", "filename", "img_id"])
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for split, examples in photos(shapes).items():
            for number, example in enumerate(examples):
                archive.write(example.photo, f"flickr30k-images/{example.photo.name}")
                captions, name = json.dumps(example.captions * 5), split.replace("dev", "val")
                rows.writerow([captions, "[0, 1, 2, 3, 4]", name, example.photo.name, number])
    return {
        "flickr_annotations_30k.csv": table.getvalue().encode(),
        "flickr30k-images.zip": packed.getvalue(),
    }


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("layout", [flickr8k, flickr30k, coco], ids=lambda f: f.__name__)
def test_a_name_is_downloaded_once_with_its_splits_and_terms(hub, shapes, tmp_path, caplog, layout):
    hub.files, named = layout(shapes, tmp_path), NAMED[layout.__name__]
    dataset = load_dataset(layout.__name__)
    for split, expected in photos(shapes).items():
        found = [(example.photo.name, example.captions) for example in dataset.split(split)]
        assert found == [(example.photo.name, example.captions * 5) for example in expected]
    assert named.terms in caplog.text
    assert all(named.repo in path and named.revision in path for path in hub.asked)
    hub.go_offline()
    assert load_dataset(layout.__name__) == dataset


def test_two_commands_lead_from_an_empty_folder_to_scores(hub, shapes, tmp_path, cli, config):
    hub.files = flickr8k(shapes, tmp_path)
    short = "--set", "training.epochs=1"
    assert cli("train", config, "--data", "flickr8k", "--out", "run", *short).status == 0
    result = cli("evaluate", "--model", "run", "--data", "flickr8k")
    assert (result.status, result.out.split()[0]) == (0, "4")


def test_a_broken_download_goes_on_and_is_never_taken_for_whole(hub, shapes, tmp_path):
    hub.files = flickr8k(shapes, tmp_path)
    hub.unreachable = last = next(name for name in hub.files if "validation" in name)
    with pytest.raises(CapnetError, match="cannot download"):
        load_dataset("hf://datasets/me/shapes")
    hub.unreachable, hub.sent = None, []
    assert len(load_dataset("hf://datasets/me/shapes").dev) == 3
    assert hub.sent == [last]


def test_a_folder_of_that_name_wins(hub, tmp_path):
    put(tmp_path / "coco/train/a.jpg")
    put(tmp_path / "coco/train/a.txt", "mine")
    assert load_dataset("coco").train[0].captions == ("mine",)
    assert hub.asked == []


@pytest.mark.parametrize("name", ["hf://me/shapes", "hf://datasets/me/../x", "hf://datasets/me"])
def test_a_wrong_address_is_refused_before_any_request(hub, name):
    with pytest.raises(CapnetError, match="write hf://datasets/OWNER/NAME"):
        load_dataset(name)
    assert hub.asked == []


def test_class_folders_get_a_pointer_to_names(tmp_path):
    for name in ("beach-dog/1.jpg", "lawn-dog/1.jpg"):
        put(tmp_path / "data" / name)
    with pytest.raises(CapnetError, match="capnet caption PHOTOS --names data"):
        load_dataset("data")
