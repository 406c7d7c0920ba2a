"""Tar and Parquet shards, whose photos are read in place."""

import gzip
import hashlib
import json
import sys

import pytest

import capnet
from capnet import CapnetError, PhotoError, load_dataset
from capnet.photos.load import photo_digest
from tests.datasets.support import by_path, examples, put, write_parquet, write_tar


def content_of(name):
    return f"the pixels of {name}".encode() * 20


def assert_holds(dataset, captions):
    """`captions` is by the name that each photo's content was made from."""
    expected = {hashlib.sha256(content_of(n)).hexdigest(): texts for n, texts in captions.items()}
    assert len(examples(dataset)) == len(expected)
    assert {photo_digest(e.photo): e.captions for e in examples(dataset)} == expected


def samples(*keys):
    members = {}
    for key in keys:
        members[f"{key}.jpg"] = content_of(key)
        members[f"{key}.json"] = {"caption": f"json {key}", "notes": {"long": f"long {key}"}}
        members[f"{key}.txt"] = f"text {key}"
    return members


@pytest.mark.parametrize(
    ("column", "word"),
    [(None, "text"), ("txt", "text"), ("caption", "json"), ("json.notes.long", "long")],
)
def test_img2datasets_shards_are_read_in_place(tmp_path, caplog, column, word):
    write_tar(tmp_path / "set-train-0.tar", samples("a", "./deep/b.v2") | {"._a.jpg": "junk"})
    write_tar(tmp_path / "validation/0.tar", samples("c"))
    write_parquet(tmp_path / "set-train-0.parquet", [{"key": "a", "caption": "no", "url": "x"}])
    put(tmp_path / "00000_stats.json", {"count": 3})
    put(tmp_path / "teaser.png")
    dataset = load_dataset(tmp_path, caption_column=column)
    assert_holds(dataset, {key: (f"{word} {key}",) for key in ("a", "./deep/b.v2", "c")})
    assert [e.photo for e in dataset.dev] == [tmp_path / "validation/0.tar/c.jpg"]
    assert (dataset.skipped, caplog.messages) == (0, [])


def test_a_sample_with_several_pictures_gives_the_named_one(tmp_path):
    members = {"a.left.png": content_of("l"), "a.right.png": content_of("r"), "a.txt": "A dog"}
    shard = write_tar(tmp_path / "0.tar", members)
    with pytest.raises(CapnetError, match=r"'left\.png', 'right\.png', 'txt'.*`image_column`"):
        load_dataset(shard)
    assert_holds(load_dataset(shard, image_column="right.png"), {"r": ("A dog",)})


def test_a_table_can_name_the_photos_in_a_tar(tmp_path):
    write_tar(tmp_path / "images.tar", {"images/a.jpg": content_of("a")})
    put(tmp_path / "captions.csv", "a.jpg,A dog")
    assert_holds(load_dataset(tmp_path), {"a": ("A dog",)})


@pytest.mark.parametrize("length", [3072, 3100, 3600])
def test_a_tar_that_is_cut_short_is_named_and_its_whole_samples_are_read(tmp_path, caplog, length):
    shard = write_tar(tmp_path / "0.tar", samples("a", "b"))
    shard.write_bytes(shard.read_bytes()[:length])
    dataset = load_dataset(tmp_path)
    assert_holds(dataset, {"a": ("text a",)})
    assert dataset.skipped == 1
    assert f"{shard}: " in caplog.text


@pytest.mark.parametrize("name", ["1.tar", "1.parquet"])
def test_one_unreadable_shard_is_named_and_the_others_are_read(tmp_path, caplog, name):
    write_tar(tmp_path / "0.tar", samples("a"))
    put(tmp_path / name, "version https://git-lfs.github.com/spec/v1")
    assert load_dataset(tmp_path).skipped == 1
    assert f"{tmp_path / name}: " in caplog.text


def test_a_compressed_tar_is_to_be_unpacked(tmp_path):
    packed = gzip.compress(write_tar(tmp_path / "0.tar", samples("a")).read_bytes())
    shard = put(tmp_path / "set/0.tar.gz", packed)
    for path in (shard, shard.parent):
        with pytest.raises(CapnetError, match=r"0\.tar\.gz: .*unpack it first"):
            load_dataset(path)


def test_a_shard_that_changed_is_read_anew(tmp_path):
    shard = write_tar(tmp_path / "0.tar", samples("a", "b"))
    first, second = sorted(e.photo for e in examples(load_dataset(shard)))
    write_tar(shard, samples("b", *"cdefg"))
    assert photo_digest(second) == hashlib.sha256(content_of("b")).hexdigest()
    with pytest.raises(PhotoError, match="holds no such file"):
        photo_digest(first)


CELLS = {
    "the hub's": lambda key: {"image": {"bytes": content_of(key), "path": f"{key}.jpg"}},
    "without names": lambda key: {"image": {"bytes": content_of(key), "path": None}},
    "all named alike": lambda key: {"image": {"bytes": content_of(key), "path": "../x.jpg"}},
    "bare bytes": lambda key: {"id": 1, "md5": b"0" * 16, "jpg/0": content_of(key)},
    "a list of one": lambda key: {"images": [{"bytes": content_of(key), "path": None}]},
}


@pytest.mark.parametrize("cell", CELLS)
def test_photos_inside_parquet_files_are_read_in_place(tmp_path, cell):
    for split, keys in (("train", "abcde"), ("validation", "f"), ("test", "gh")):
        records = [CELLS[cell](key) | {"caption": [f"one {key}", f"two {key}"]} for key in keys]
        write_parquet(tmp_path / f"data/{split}-00000-of-00001.parquet", records, row_group_size=2)
    put(tmp_path / "dataset_infos.json", {"default": {"description": "Photos"}})
    dataset = load_dataset(tmp_path)
    assert_holds(dataset, {key: (f"one {key}", f"two {key}") for key in "abcdefgh"})
    assert [len(dataset.train), len(dataset.dev), len(dataset.test)] == [5, 1, 2]


def test_a_photo_that_is_stored_again_for_each_caption_is_one_example(tmp_path):
    for shard, keys in enumerate(["aab", "bc"]):
        records = [{"image": content_of(k), "text": f"{k} {shard} {i}"} for i, k in enumerate(keys)]
        write_parquet(tmp_path / f"train-{shard}.parquet", records)
    captions = {"a": ("a 0 0", "a 0 1"), "b": ("b 0 2", "b 1 0"), "c": ("c 1 1",)}
    assert_holds(load_dataset(tmp_path), captions)


def test_parquet_columns_can_be_named(tmp_path, caplog):
    pairs = [{"after": content_of("b"), "before": content_of("a")}, {"after": None}]
    shard = write_parquet(tmp_path / "0.parquet", [{"p": p, "t": {"en": "A dog"}} for p in pairs])
    with pytest.raises(CapnetError, match=r"'p\.after', 'p\.before', 't\.en'.*`image_column`"):
        load_dataset(tmp_path)
    dataset = load_dataset(shard, image_column="p.after", caption_column="t.en")
    assert_holds(dataset, {"b": ("A dog",)})
    assert "row 2: needs the name of one photo" in caplog.text


def test_a_parquet_table_can_name_photos_beside_it(tmp_path):
    put(tmp_path / "a.jpg")
    write_parquet(tmp_path / "metadata.parquet", [{"file_name": "a.jpg", "text": "A dog"}])
    assert by_path(load_dataset(tmp_path)) == {"a.jpg": ("A dog",)}


def test_without_pyarrow_the_message_names_the_extra(tmp_path, monkeypatch):
    put(tmp_path / "train.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(CapnetError, match=r"train\.parquet: .*capnet\[parquet\]"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("kind", ["tar", "parquet"])
def test_shards_train_evaluate_and_compare_as_their_files_do(cli, config, shapes, tmp_path, kind):
    loose, packed = tmp_path / "loose", tmp_path / "packed"
    dataset = load_dataset(shapes)
    for split in ("train", "dev", "test"):
        members, records = {}, []
        for example in dataset.split(split)[:8]:
            name, content = example.photo.name, example.photo.read_bytes()
            members |= {name: content, f"{name}.txt": "\n".join(example.captions)}
            records.append({"pic": {"bytes": content, "path": name}, "words": example.captions})
        for name, content in members.items():
            put(loose / split / name, content)
        if kind == "tar":
            write_tar(packed / f"{split}.tar", members)
        else:
            write_parquet(packed / f"{split}.parquet", records, row_group_size=3)

    results = []
    for data in (packed, loose):  # the shards first, so that the cache holds none of their photos
        flags = ["--data", data]
        if data == packed and kind == "parquet":
            flags += ["--image-column", "pic", "--caption-column", "words"]
        run, report = tmp_path / f"run-{data.name}", tmp_path / f"{data.name}.html"
        assert cli("train", config, *flags, "--out", run, "--set", "training.epochs=1").status == 0
        scores = cli("evaluate", *flags, "--model", run, "--json", "--report", report)
        table = cli("compare", *flags, "--system", run, "--json")
        weights = capnet.Captioner.load(run).caption(dataset.test[0].photo)[0].logprob
        results.append([scores.out, json.loads(table.out)[str(run)], report.read_text(), weights])
    assert results[0] == results[1]
    assert results[0][2].count("data:image/jpeg") == 8
