import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import capnet
from capnet.datasets.files import read_caption_file
from tests.support import CAPTION, ROOT

ODD_NAMES = [
    "two words",
    "café",
    "tab\there",
    "new\nline",
    "<script>",
    '"quoted"',
    "a,b;c|d",
    "b\\s",
]


def test_results_go_to_stdout_and_nothing_else_does(caption, folder):
    result = caption(folder)
    assert (result.status, result.out, result.err) == (0, f"{folder / 'b.png'}\t{CAPTION}\n", "")


def test_bad_photos_are_named_and_the_rest_go_on(caption, folder):
    (folder / "a.jpg").touch()
    (folder / "c.jpg").write_text("not a photo")
    result = caption(folder, folder / "gone.jpg", "--format", "jsonl", "--n-best", 2)
    (record,) = map(json.loads, result.out.splitlines())
    assert (result.status, record["caption"], len(record["alternatives"])) == (1, CAPTION, 1)
    assert [Path(line.split(": ")[1]).name for line in result.err.splitlines()] == [
        "a.jpg",
        "c.jpg",
        "gone.jpg",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
@pytest.mark.parametrize("kind", ["text", "jsonl", "coco"])
def test_odd_file_names_round_trip(caption, folder, monkeypatch, kind):
    monkeypatch.chdir(folder)
    names = [f"{name}.png" for name in (*ODD_NAMES, os.fsdecode(b"latin-\xe9"), "line\u2028end")]
    for name in names:
        os.link("b.png", name)
    assert caption(*names, "--format", kind, "--output", "out").status == 0
    assert len(Path("out").read_text("utf-8").splitlines()) == len(names) + 2 * (kind == "coco")
    assert [(r.image, r.caption) for r in read_caption_file(Path("out"))] == [
        (n, CAPTION) for n in names
    ]


def test_an_output_file_is_replaced_only_when_asked_and_only_by_results(caption, folder, tmp_path):
    (out := tmp_path / "out.jsonl").write_text("mine")
    assert caption(folder, "--output", out).status == 2
    assert caption(folder / "gone.jpg", "--output", out, "--overwrite").status == 2
    assert out.read_text() == "mine"
    assert caption(folder, "--output", out, "--overwrite").status == 0
    assert json.loads(out.read_text())["caption"] == CAPTION
    assert caption(folder, "--output", folder / "b.png", "--overwrite").status == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a photo"),
        (["."], "no photos in ."),
        (["gone.jpg"], "no photo could be read"),
        ([".", "--beam", "1001"], "limit on beam width"),
        ([".", "--device", "tpu"], "not available"),
    ],
)
def test_when_nothing_can_be_done_the_status_is_2(
    caption, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    result = caption(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["caption", ".", "--model", "~nobody9/x"],
        ["search", "~nobody9/x", "a dog"],
        ["news", "caption", "a.jpg", "a.txt", "--model", "~nobody9/x"],
    ],
)
def test_the_home_of_an_unknown_user_is_a_path_that_is_not_there(cli, arguments):
    result = cli(*arguments)
    assert (result.status, "~nobody9/x" in result.err) == (2, True)


def test_features_fills_the_cache_and_cache_clears_only_that(cli, trained, folder, cache):
    def fill():
        return cli("features", folder, "--model", trained.folder).out

    assert [fill()[:11], fill()[:20]] == ["1 encoded, ", "0 encoded, 1 already"]
    (cache / "features" / "mine").mkdir()
    shown = cli("cache").out
    assert shown.startswith(str(cache))
    assert "tiny-" in shown
    assert cli("cache", "--clear").status == 0
    assert [path.name for path in (cache / "features").iterdir()] == ["mine"]
    assert fill().startswith("1 encoded")


def test_a_closed_pipe_ends_quietly(trained, folder):
    command = [sys.executable, "-m", "tests.support", "caption", folder, "--model", trained.folder]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


@pytest.mark.parametrize(("script", "command"), [("train.py", "train"), ("infer.py", "caption")])
def test_the_scripts_are_the_commands(script, command):
    shown = subprocess.check_output([sys.executable, script, "--help"], cwd=ROOT, text=True)
    assert shown.startswith(f"usage: capnet {command}")


def test_only_news_needs_scipy(trained, shapes):
    """`compare` loads most of the package."""
    start = "import sys; sys.modules['scipy'] = None; import tests.support, capnet.training\n"
    start += "sys.exit(tests.support.main())"
    command = [sys.executable, "-c", start, "compare", "--data", shapes, "--limit=4", "--system"]
    options = {"cwd": ROOT, "capture_output": True, "text": True}
    assert subprocess.run([*command, trained.folder], **options).returncode == 0
    refused = subprocess.run([*command, "lead"], **options)
    assert (refused.returncode, 'pip install "capnet[news]"' in refused.stderr) == (2, True)


def test_a_path_that_no_shell_expanded_may_start_at_home(config, shapes, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "shapes").symlink_to(shapes)
    (home / "config.yaml").write_text(config.read_text())
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(tmp_path)
    quick = {"overrides": {"training.epochs": 1}, "limit": 8}
    assert capnet.train("~/config.yaml", data="~/shapes", out="~/run", **quick).folder.is_dir()
    scores = capnet.evaluate("~/shapes", model="~/run", output="~/a.jsonl", report="~/a.html")
    assert capnet.score("~/a.jsonl", "~/shapes").bleu1 == pytest.approx(scores.bleu1)
    assert capnet.compare("~/shapes", "~/a.jsonl")["~/a.jsonl"].bleu1 == pytest.approx(scores.bleu1)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
