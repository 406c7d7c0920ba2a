import os
import sys

import pytest

from capnet import CapnetError
from capnet.storage import writing

needs_root = pytest.mark.skipif(
    sys.platform != "linux" or os.getuid() != 0, reason="only root may give a file away"
)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    return tmp_path / "a.txt"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    def fill_disk():
        with writing.atomic_write(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(CapnetError, match=r"a\.txt: cannot write: No space left"):
        fill_disk()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_only_an_ordinary_file_is_replaced(tmp_path):
    with pytest.raises(CapnetError, match="not an ordinary file"):
        writing.write_bytes(tmp_path, b"")


@needs_root
@pytest.mark.parametrize("may_give_away", [True, False])
def test_a_file_keeps_its_owner_group_mode_and_attributes(path, monkeypatch, may_give_away):
    def refuse(*arguments):
        raise PermissionError

    os.chown(path, 1000, 1001)
    os.setxattr(path, "user.tag", b"red")
    os.utime(path, (1, 1))
    path.chmod(0o660)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    with writing.atomic_write(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
        file.write(b"new")
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1000, 1001, 0o660)
    assert (os.getxattr(path, "user.tag"), path.read_text()) == (b"red", "new")
    assert (status.st_mtime > 1, os.listdir(path.parent)) == (True, ["a.txt"])


@pytest.mark.parametrize("content", ["a longer text", "s"])
def test_links_still_lead_to_the_file(path, content):
    (hard := path.with_name("hard")).hardlink_to(path)
    (soft := path.with_name("soft")).symlink_to(path)
    writing.write_bytes(soft, content.encode())
    assert (hard.read_text(), hard.samefile(path), soft.is_symlink()) == (content, True, True)
    assert len(os.listdir(path.parent)) == 3


def test_a_full_disk_leaves_a_linked_file_as_it_was(path, monkeypatch):
    def no_space(*arguments):
        raise OSError(28, "No space left on device")

    path.with_name("hard").hardlink_to(path)
    with monkeypatch.context() as patch, pytest.raises(CapnetError, match="No space"):  # noqa: PT012
        patch.setattr(os, "write", no_space)
        writing.write_bytes(path, b"a longer text")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old", "old"]


def test_a_killed_runs_partial_file_is_removed_but_not_a_living_ones(path):
    dead, mine = path.with_name(f".{'0a' * 16}.partial"), path.with_name(".notes.partial")
    with writing.atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        dead.write_text("half")
        mine.write_text("mine")
        writing.remove_partial_files(path.parent)
    assert (path.read_text(), {*path.parent.iterdir()}) == ("new", {path, mine})
