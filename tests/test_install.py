"""capnet in a fresh environment, far from the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

import capnet
from tests.support import ROOT, draw_dataset


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_assets_and_the_configs(wheel):
    assets = [path for path in (ROOT / "capnet/assets").rglob("*") if path.is_file()]
    expected = {path.relative_to(ROOT).as_posix() for path in assets}
    expected |= {f"capnet/configs/{path.name}" for path in (ROOT / "configs").iterdir()}
    assert len(expected) > 10
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_install_captions_searches_and_trains(source, wheel, siglip, tmp_path):
    """The dev extra holds some libraries back, so only here do they have a user's versions."""

    def run(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run("pip", "install", "--quiet", "--no-compile", package)
    assert str(tmp_path) in run("python", "-c", "import capnet; print(capnet.__file__)")
    assert "motorcycle" in run("capnet", "caption", capnet.sample_photos()[2]).split("\t")[1]
    (tmp_path / "photos").mkdir()
    for photo in capnet.sample_photos():
        shutil.copy(photo, tmp_path / "photos")
    assert "motorcycle" in run("capnet", "search", "photos", "a red motorbike", "--top", "1")
    draw_dataset(tmp_path / "data", 30)
    assert "the model of epoch" in run("capnet", "train", "finetune", "--data=data", "--out=mine")
    assert "shipped" in run("capnet", "compare", "--data=data", "--system=shipped", "--system=mine")
    assert "scipy" not in run("pip", "list")
    run("capnet", "train", "flickr8k-resnet50", "--data", "data", "--out", "run")
    assert json.loads((tmp_path / "run/config.json").read_text())["encoder"]["name"] == "resnet50"
