import re
import subprocess
import sys

import pytest
import yaml

from capnet.alt.syntaxes import SYNTAXES
from tests.alt.support import write_files
from tests.support import ROOT

PAGES = {"a.md": "![Mine](a.png)\n\n![](gone.png)", "b.html": "\n<img src=//example.invalid/a>"}


def test_it_lists_each_image_by_file_and_line_and_changes_nothing(cli, tmp_path):
    write_files(tmp_path, PAGES)
    result = cli("alt", "--check", tmp_path)
    assert result.status == 1
    assert result.out.splitlines() == [
        f"{tmp_path / 'a.md'}:3: no alt text: 'gone.png'",
        f"{tmp_path / 'b.html'}:2: no alt text: '//example.invalid/a'",
    ]
    assert {name: (tmp_path / name).read_text() for name in PAGES} == PAGES


@pytest.mark.parametrize(
    ("files", "status"),
    [({"a.md": "![Mine](a.png)"}, 0), ({"a.md": ""}, 0), ({"a.md": "", "b.md": "\0\1\2" * 9}, 1)],
    ids=["whole", "empty", "unreadable"],
)
def test_it_passes_only_if_every_page_was_read(cli, tmp_path, files, status):
    write_files(tmp_path, files)
    result = cli("alt", "--check", tmp_path)
    assert (result.status, result.out) == (status, "")


def test_it_does_not_go_with_write(cli, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        cli("alt", "--check", "--write", tmp_path)


def test_the_hook_takes_every_syntax_and_loads_no_model(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [suffix for suffix in SYNTAXES if not re.search(hook["files"], f"a{suffix}")] == []
    assert not re.search(hook["files"], "a.py")
    write_files(tmp_path, PAGES)
    command = [sys.executable, "-X", "importtime", "-m", *hook["entry"].split(), tmp_path / "a.md"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("\n")) == (1, 1)
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert imported & {"markdown_it", "torch", "onnxruntime", "rapidocr"} == {"markdown_it"}
