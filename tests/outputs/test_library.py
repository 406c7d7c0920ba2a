"""`--format xmp` among what people and other programs have written."""

import json
import os
import shutil

import pytest
from PIL import Image

from capnet.photos.descriptions import read_description
from tests.exif import exiftool, needs_exiftool, xmp_tags
from tests.support import CAPTION, SAME_SHOT, camera_exif

pytestmark = needs_exiftool

NEW = ("--template", "new: {caption}")


def shown_by_immich(photo):
    """As its metadata.service.ts: the first sidecar's tags over the photo's."""
    sidecars = photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp")
    tags = {}
    for file in json.loads(exiftool("-json", photo, *[p for p in sidecars if p.exists()][:1])):
        tags |= file
    return tags.get("ImageDescription") or tags.get("Description")


def save_pair(folder):
    Image.open(folder / "b.png").save(folder / "b.jpg", quality=95, exif=camera_exif())
    (folder / "b.png").unlink()
    (folder / "b.NEF").write_bytes(SAME_SHOT)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("tag", "name"),
    [
        ("Description", "b.xmp"),
        ("XMP-tiff:ImageDescription", "b.png.xmp"),
        ("Description", "b.png"),
        ("EXIF:ImageDescription", "b.png"),
    ],
)
def test_a_persons_description_is_never_hidden_unasked(caption, folder, tag, name):
    exiftool(f"-{tag}=mine", folder / name)
    before = contents(folder)
    assert f"{name}: it has a description" in caption(folder, "--format", "xmp").err
    for flag in ("--skip-existing", "--refresh"):
        assert caption(folder, "--format", "xmp", flag).status == 0
    assert contents(folder) == before
    assert caption(folder, "--format", "xmp", "--overwrite").status == 0
    assert shown_by_immich(folder / "b.png") == CAPTION
    assert (folder / "b.png").read_bytes() == before["b.png"]


def test_the_caption_joins_the_sidecar_that_exists(caption, folder, keywords):
    exiftool("-Rating=4", "-Subject=breakfast", "-Subject=Blue", folder / "b.xmp")
    assert caption(folder, "--format", "xmp", "--keywords", 2).status == 0
    tags = xmp_tags(folder / "b.xmp")
    assert (tags["Rating"], tags["Subject"]) == (4, ["breakfast", "Blue", "square"])
    assert (tags["Description"], sorted(os.listdir(folder))) == (CAPTION, ["b.png", "b.xmp"])


def test_a_sidecar_that_is_asked_for_takes_over_what_it_would_hide(caption, folder):
    exiftool("-Rating=4", folder / "b.xmp")
    caption(folder, "--format", "xmp", "--sidecar-name", "full")
    assert xmp_tags(folder / "b.png.xmp") == xmp_tags(folder / "b.xmp")
    assert xmp_tags(folder / "b.png.xmp").keys() >= {"Rating", "Description"}


def test_boilerplate_is_covered_but_not_the_alt_text_or_keywords_inside(caption, folder, keywords):
    tags = "-EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA", "-AltTextAccessibility=mine"
    exiftool(*tags, "-Subject=pets", folder / "b.png")
    assert caption(folder, "--format", "xmp", "--keywords", 1).status == 0
    assert shown_by_immich(folder / "b.png") == CAPTION
    assert xmp_tags(folder / "b.png.xmp") == {
        "Description": CAPTION,
        "ImageDescription": CAPTION,
        "Subject": ["pets", "square"],
    }


@pytest.mark.parametrize(("flag", "suffix"), [("--format=xmp", ".xmp"), ("--embed", "")])
def test_refresh_redoes_only_what_nobody_has_edited(caption, folder, keywords, flag, suffix):
    edits = {
        "b": ["-Rating=5", "-Subject-=blue", "-Subject+=mine"],
        "darktable": ["-XMP-dc:Description=mine"],
        "immich": ["-XMP-dc:Description=mine", "-XMP-tiff:ImageDescription=mine"],
        "cleared": ["-XMP-dc:Description=", "-XMP-tiff:ImageDescription="],
        "alt": ["-AltTextAccessibility=mine"],
    }
    for name in edits.keys() - {"b"}:
        shutil.copy(folder / "b.png", folder / f"{name}.png")
    caption(folder, flag, "--keywords", 2)
    assert "Add --refresh" in caption(folder, flag).err
    for name, tags in edits.items():
        exiftool(*tags, folder / f"{name}.png{suffix}")
    keywords[:] = ["blue", "box"]
    for _ in range(2):
        before = contents(folder)
        assert caption(folder, flag, "--refresh", "--keywords", 2, *NEW).status == 0
    assert contents(folder) == before
    new = f"new: {CAPTION}"
    shown = [shown_by_immich(folder / f"{name}.png") for name in edits]
    assert shown == [new, "mine", "mine", None, new]
    assert read_description(folder / "b.png").keywords == ("mine", "box")
    assert read_description(folder / "alt.png").alt_text == "mine"


def test_a_caption_that_another_program_copied_to_its_sidecar_is_still_capnets(caption, folder):
    caption(folder, "--embed")
    exiftool(f"-Description={CAPTION}", folder / "b.png.xmp")
    caption(folder, "--embed", "--refresh", *NEW)
    for name in ("b.png", "b.png.xmp"):
        assert xmp_tags(folder / name)["Description"] == f"new: {CAPTION}"


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        (["--format=xmp"], ["b.NEF.xmp", "b.jpg.xmp"]),
        (["--format=xmp", "--sidecar-name=stem"], ["b.xmp"]),
        (["--embed"], ["b.jpg", "b.xmp"]),
    ],
)
def test_a_raw_file_gets_the_caption_of_its_jpeg(caption, folder, flags, files):
    save_pair(folder)
    assert caption(folder / "b.jpg", folder / "b.NEF", *flags).status == 0
    assert set(os.listdir(folder)) == {"b.jpg", "b.NEF", *files}
    assert {xmp_tags(folder / name)["Description"] for name in files} == {CAPTION}
    assert (folder / "b.NEF").read_bytes() == SAME_SHOT


def test_a_raw_files_description_is_its_jpegs_too(caption, folder):
    save_pair(folder)
    exiftool("-Description=mine", folder / "b.NEF.xmp")
    assert "b.NEF.xmp: it has a description" in caption(folder, "--format", "xmp").err
