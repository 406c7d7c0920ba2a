"""Several writers on one file, and writers that are stopped."""

import multiprocessing
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capnet import CapnetError, Caption
from capnet.cli import main
from capnet.outputs import DoubtPolicy, open_writer, streams
from tests.outputs.test_streams import SUFFIXES, images_in
from tests.support import draw_dataset, run_process


def results(*names):
    fields = {"text": "a", "logprob": -1.0, "confidence": 0.5, "words": (), "finished": True}
    return [Caption(image=name, **fields) for name in names]


def continuing(path):
    return open_writer(None, path, DoubtPolicy(), skip_existing=True)


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_writers_that_take_turns_keep_each_others_lines(tmp_path, suffix):
    with continuing(out := tmp_path / f"out.{suffix}") as first, continuing(out) as second:
        first.write(results("/a.png"))
        second.write(results("/b.png", "/a.png"))
        with open(out, "ab") as file:  # a third is killed in the middle of a line
            file.write(out.read_bytes().splitlines()[-1][:1])
        first.write(results("/c.png", "/b.png"))
        second.write(results("/d.png"))
    assert images_in(out) == ["/a.png", "/b.png", "/c.png", "/d.png"]
    assert (first.kept, second.kept, os.listdir(tmp_path)) == (1, 1, [out.name])


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_writers_at_once_give_one_result_a_photo(tmp_path, suffix):
    out, names = tmp_path / f"out.{suffix}", [f"/{n}.png" for n in range(60)]

    def run(seed):
        with continuing(out) as writer:
            writer.write(results(*random.Random(seed).sample(names, len(names))))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert Counter(images_in(out)) == Counter(names)


def test_under_torchrun_the_processes_share_a_file_of_lines(caption, folder, tmp_path, monkeypatch):
    os.link(folder / "b.png", folder / "c.png")
    out = tmp_path / "out.csv"
    for rank in "01":
        for name, value in {"LOCAL_RANK": rank, "RANK": rank, "WORLD_SIZE": "2"}.items():
            monkeypatch.setenv(name, value)
        assert "Add --skip-existing" in caption(folder, "--output", out).err
        assert caption(folder, "--output", out, "--skip-existing").status == 0
    assert images_in(out) == [str(folder / "b.png"), str(folder / "c.png")]


def test_a_file_that_is_edited_during_a_run_keeps_the_edit(tmp_path):
    with continuing(out := tmp_path / "out.tsv") as writer:
        writer.write(results("/a.png"))
        out.write_text("/a.png\tmy own, longer words\n")
        writer.write(results("/b.png"))
    assert out.read_text() == "/a.png\tmy own, longer words\n/b.png\ta\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"skip_existing": True}])
def test_a_file_that_is_being_replaced_takes_no_second_writer(
    tmp_path, monkeypatch, suffix, options
):
    monkeypatch.setattr(streams, "WAIT_SECONDS", 0.01)
    (link := tmp_path / f"link.{suffix}").symlink_to(out := tmp_path / f"out.{suffix}")
    with open_writer(None, out, DoubtPolicy()) as first:
        second = open_writer(None, link, DoubtPolicy(), **options)
        with pytest.raises(CapnetError, match="another capnet is writing"), second:
            pass
        first.write(results("/a.png"))
    assert images_in(out) == ["/a.png"]


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -signal.SIGKILL)])
def test_a_stopped_run_leaves_nothing_in_the_way(trained, caption, folder, tmp_path, name, status):
    (tmp_path / "out").mkdir()
    flags = folder, "--output", tmp_path / "out/a.json"
    plan = f"capnet.outputs.documents:Coco.record:1:{name}"
    stopped = run_process("caption", *flags, "--model", trained.folder, SIGNAL_AT=plan)
    assert stopped.returncode == status
    if name == "SIGTERM":
        assert (stopped.stderr, os.listdir(tmp_path / "out")) == ("error: interrupted\n", [])
    assert caption(*flags).status == 0
    assert os.listdir(tmp_path / "out") == ["a.json"]


def run_command(arguments, folder):
    os.environ["CAPNET_CACHE"] = str(folder / "cache")
    sys.exit(main(list(map(str, arguments))))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_four_writers_killed_at_random_end_with_one_result_a_photo(trained, tmp_path, suffix):
    photos = [tmp_path / "photos" / name for name in draw_dataset(tmp_path / "photos", 400)]
    out, rng, kills = tmp_path / f"out.{suffix}", random.Random(suffix), 0
    command = ["caption", tmp_path / "photos", "--model", trained.folder]
    command += ["--skip-existing", "--output", out]
    # Forked from a process that has imported torch, a writer is back while the others still run.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.outputs.test_sharing", "capnet.captioner"])

    def start(shard):
        # The fourth takes every photo, and so races the others for each.
        flags = ["--shard", f"{shard + 1}/3"] if shard < 3 else []
        process = context.Process(target=run_command, args=([*command, *flags], tmp_path))
        process.start()
        return process

    def lines():
        return out.read_bytes().count(b"\n") if out.exists() else 0

    writers = [start(shard) for shard in range(4)]
    for goal in sorted(rng.sample(range(1, 350), 8)):
        while lines() < goal and any(writer.is_alive() for writer in writers):
            time.sleep(0.005)
        writers[shard := rng.randrange(4)].kill()
        writers[shard].join()
        kills += writers[shard].exitcode == -signal.SIGKILL
        writers[shard] = start(shard)
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert kills >= 3
    assert Counter(map(Path, images_in(out))) == Counter(photos)
