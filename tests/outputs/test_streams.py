import csv
import io
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from tests.support import CAPTION, HOSTILE, ROOT, draw, draw_dataset, run_process

SUFFIXES = ["tsv", "jsonl", "csv", "json", "html"]


def images_in(path):
    """By the standard readers, not capnet's."""
    text = path.read_text("utf-8")
    if path.suffix == ".html":
        from lxml import html

        return html.fromstring(text).xpath("//small/span/text()")
    if path.suffix == ".csv":
        return [row["image"] for row in csv.DictReader(io.StringIO(text), strict=True)]
    if path.suffix == ".json":
        return [entry["file_name"] for entry in json.loads(text)]
    lines = text.splitlines()
    return [json.loads(s)["image"] if path.suffix == ".jsonl" else s.split("\t")[0] for s in lines]


def test_csv_cells_stay_text_in_a_spreadsheet(caption, folder, hostile, monkeypatch):
    monkeypatch.chdir(folder)
    names = ["=cmd().png", "+1.png", "@a.png", 'a,"b";\n=c.png']
    for name in names:
        os.link("b.png", name)
    rows = list(csv.DictReader(io.StringIO(caption(*names, "--format", "csv").out)))
    assert [row["image"] for row in rows] == [*(f"./{name}" for name in names[:3]), names[3]]
    assert {row["caption"] for row in rows} == {f"'{HOSTILE}"}


def test_the_coco_toolkit_loads_the_results(caption, folder, tmp_path):
    (folder / "b.png").rename(folder / "COCO_val2014_000000000042.png")
    assert caption(folder, "--output", tmp_path / "results.json").status == 0
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 42}], "annotations": []}
    truth.createIndex()
    assert truth.loadRes(str(tmp_path / "results.json")).imgToAnns[42][0]["caption"] == CAPTION


def test_coco_ids_are_never_repeated_even_across_runs(caption, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    names = ["x/b.png", "b.png", "y/b.png", "x/7.png", "y/007.png"]
    for name in {*names} - {"b.png"}:
        os.renames(shutil.copy("b.png", "copy"), name)
    out = tmp_path / "out.json"
    assert "is taken" in caption(*names[:2], *names[:2], "--output", out).err
    caption(*names, "--output", out, "--skip-existing")
    ids = ["b.png", "./b.png", "y/b.png", 7, "y/007.png"]
    entries = json.loads(out.read_text())
    assert [(e["file_name"], e["image_id"]) for e in entries] == list(zip(names, ids, strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_a_name_that_is_not_utf8_leaves_a_csv_valid(caption, folder, tmp_path):
    os.link(folder / "b.png", odd := folder / os.fsdecode(b"caf\xe9.png"))
    out = tmp_path / "out.csv"
    for _ in range(2):
        assert caption(folder, "--output", out, "--skip-existing").status == 0
    plain, escaped = images_in(out)
    assert (plain, json.loads(escaped)) == (str(folder / "b.png"), str(odd))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_a_csv_that_holds_such_a_name_as_bytes_is_continued(caption, folder, tmp_path):
    (folder / "b.png").rename(odd := folder / os.fsdecode(b"caf\xe9.png"))
    saved = b'image,caption,confidence,logprob,rank,doubtful\n"%b","a",1,0,1,0\n' % bytes(odd)
    (out := tmp_path / "o.csv").write_bytes(saved)
    assert caption(folder, "--output", out, "--skip-existing").status == 0
    assert out.read_bytes() == saved


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("encoding", "status"), [("utf-8-sig", 0), ("cp1252", 2), ("utf-16", 2)])
def test_a_file_saved_by_a_windows_program_gets_no_second_result(
    caption, folder, tmp_path, suffix, encoding, status
):
    (folder / "b.png").rename(folder / "caf\u00e9.png")
    caption(folder, "--output", out := tmp_path / f"out.{suffix}")
    out.write_text(out.read_text("utf-8"), encoding, newline="\r\n")
    assert caption(folder, "--output", out, "--skip-existing").status == status
    assert out.read_text(encoding).count("/caf\u00e9.png") == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_photo_whose_accents_were_decomposed_keeps_its_result(caption, folder, tmp_path, suffix):
    (folder / "b.png").rename(folder / "caf\u00e9.png")
    caption(folder, "--output", out := tmp_path / f"out.{suffix}")
    (folder / "caf\u00e9.png").rename(folder / "cafe\u0301.png")
    assert caption(folder, "--output", out, "--skip-existing").status == 0
    assert len(images_in(out)) == 1


def test_a_csv_saved_with_every_cell_quoted_is_continued(caption, folder, tmp_path):
    rows = csv.reader(io.StringIO(caption(folder, "--format", "csv").out))
    csv.writer(saved := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    (out := tmp_path / "out.csv").write_text(saved.getvalue().rstrip())
    os.link(folder / "b.png", folder / "c.png")
    assert caption(folder, "--output", out, "--skip-existing").status == 0
    assert images_in(out) == [str(folder / "b.png"), str(folder / "c.png")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_skip_existing_adds_only_the_new_photos(caption, folder, tmp_path, monkeypatch, suffix):
    out = tmp_path / f"out.{suffix}"
    assert caption(folder, "--output", out).status == 0
    draw("red", "circle", random.Random(0)).save(folder / "a.png")
    monkeypatch.chdir(tmp_path)  # the same photos under other names, and each of them twice
    for _ in range(2):
        assert caption("photos", folder, "--output", out, "--skip-existing").status == 0
        assert images_in(out) == [str(folder / "b.png"), "photos/a.png"]


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_a_file_cut_at_any_byte_is_completed(tmp_path, suffix):
    from capnet import Caption
    from capnet.outputs import DoubtPolicy, open_writer

    def run():
        fields = {"logprob": -1.0, "confidence": 0.5, "words": (), "finished": True}
        with open_writer(None, out, DoubtPolicy(), skip_existing=True) as writer:
            writer.write(Caption(text="a", image=n, **fields) for n in names if writer.wants(n))
        return out.read_bytes()

    out = tmp_path / f"out.{suffix}"
    names = [f"{tmp_path}/{name}" for name in ("a.png", 'caf\u00e9,\n"b".png', "\udce9.png")]
    for name in names:
        Path(name).touch()
    whole = run()
    for size in range(len(whole)):
        out.write_bytes(whole[:size])
        assert run() == whole


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_an_edited_last_line_without_a_line_end_is_kept(caption, folder, tmp_path, suffix):
    caption(folder, "--output", out := tmp_path / f"out.{suffix}")
    out.write_text(edited := out.read_text().replace(CAPTION, "my own words").rstrip())
    os.link(folder / "b.png", folder / "c.png")
    assert caption(folder, "--output", out, "--skip-existing").status == 0
    assert out.read_text().startswith(f"{edited}\n")
    assert images_in(out) == [str(folder / "b.png"), str(folder / "c.png")]


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_lines_that_end_in_carriage_returns_are_not_dropped(caption, folder, tmp_path, suffix):
    os.link(folder / "b.png", folder / "c.png")
    caption(folder, "--output", out := tmp_path / f"out.{suffix}")
    out.write_bytes(saved := out.read_bytes().replace(b"\n", b"\r"))
    assert caption(folder, "--output", out, "--skip-existing").status == 2
    assert out.read_bytes() == saved


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", ["my notes", "my notes\nand more\n"])
def test_skip_existing_leaves_a_strangers_file_alone(caption, folder, tmp_path, suffix, content):
    (out := tmp_path / f"out.{suffix}").write_text(content)
    result = caption(folder, "--output", out, "--skip-existing")
    assert (result.status, out.read_text()) == (2, content)
    assert "not as capnet wrote it" in result.err


@pytest.mark.parametrize("flags", [[], ["--skip-existing"]])
def test_a_full_disk_leaves_only_whole_results(trained, caption, tmp_path, flags):
    draw_dataset(tmp_path / "photos", 40)
    caption(tmp_path / "photos")  # the cache is filled while there is room
    (tmp_path / "out").mkdir()
    out, limits = tmp_path / "out/out.jsonl", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        result = run_process(
            "caption", tmp_path / "photos", "--model", trained.folder, "--output", out, *flags,
            PYTHONDONTWRITEBYTECODE=1,
        )  # fmt: skip
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.returncode, result.stderr) == (
        2,
        f"error: {out}: cannot write: File too large\n",
    )
    assert 0 < len(images_in(out)) < 40 if flags else not os.listdir(out.parent)


def test_a_file_that_cannot_be_made_is_refused_before_the_model_loads(cli, folder):
    result = cli("caption", folder, "--model", "none", "--output", folder / "b.png" / "out.csv")
    assert result.status == 2
    assert "out.csv: cannot write" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["jsonl", "csv", "text", "txt"])
def test_a_run_killed_at_random_points_ends_with_one_result_a_photo(trained, tmp_path, kind):
    photos = [tmp_path / "photos" / name for name in draw_dataset(tmp_path / "photos", 1000)]
    out, rng = tmp_path / f"out.{kind}", random.Random(kind)
    command = [sys.executable, "-m", "tests.support", "caption", tmp_path / "photos"]
    command += ["--model", trained.folder, "--skip-existing", "--format", kind]
    command += ["--output", out] * (kind != "txt")

    def done():
        if kind == "txt":
            return len(list(tmp_path.glob("photos/*.txt")))
        return out.read_bytes().count(b"\n") if out.exists() else 0

    for goal in sorted(rng.sample(range(1, 700), 4)):
        with subprocess.Popen(command, cwd=ROOT) as child:
            goal = max(goal, done() + 2)
            while done() < goal and child.poll() is None:
                time.sleep(0.001)
            child.kill()
        assert child.returncode == -signal.SIGKILL
    assert done() < 1000
    subprocess.run(command, cwd=ROOT, check=True)
    if kind == "txt":
        assert all(len(p.with_suffix(".txt").read_text().splitlines()) == 1 for p in photos)
    else:
        assert Counter(map(Path, images_in(out))) == Counter(photos)
