import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

import capnet
from capnet.encoders import Encoder
from capnet.outputs.exiftool import Exiftool
from capnet.photos.descriptions import read_description
from tests.exif import exiftool, needs_exiftool, xmp_tags
from tests.support import CAPTION, HOSTILE, ROOT, draw_dataset

pytestmark = needs_exiftool

CAPTION_TAGS = (
    "XMP-dc:Description",
    "XMP-tiff:ImageDescription",
    "XMP-iptcCore:AltTextAccessibility",
)
# Where the parts of the file lie, the box that holds all of a HEIC, and which exiftool wrote it.
LAYOUT = "System:all StripOffsets MediaData* XMPToolkit".split()


def all_tags(photos):
    flags = [f"--{tag}" for tag in LAYOUT]
    return json.loads(exiftool("-json", "-G1", "-a", "-u", "-n", "-b", *flags, *photos))


def as_jpeg(folder, name="b.jpg"):
    Image.open(folder / "b.png").save(folder / name, quality=95)
    (folder / "b.png").unlink()
    return folder / name


def stripped(photo):
    """The file without any metadata, which leaves its image data."""
    if photo.suffix == ".tif":
        with tifffile.TiffFile(photo) as tiff:
            (start,), (length,) = tiff.pages[0].dataoffsets, tiff.pages[0].databytecounts
        return photo.read_bytes()[start : start + length]
    if photo.suffix == ".heic":  # exiftool leaves an empty item where metadata was
        heif = pillow_heif.open_heif(photo)  # pillow-heif 1.0 frees `data` along with it
        return heif.data.tobytes()
    return exiftool("-all=", "-o", "-", photo)


def test_five_formats_keep_their_image_data_and_every_other_tag(caption, folder, keywords):
    picture = Image.open(folder / "b.png")
    for name in ("a.jpg", "c.webp", "d.tif"):
        picture.save(folder / name, quality=95) if name != "d.tif" else picture.save(folder / name)
    pillow_heif.from_pillow(picture).save(folder / "e.heic", quality=95)
    photos = sorted(folder.iterdir())
    mine = (
        "-Make=Nikon -GPSLatitude=51.4 -Rating=4 -Subject=Zo\u00eb -Title-de=Titel -IPTC:City=Bath"
    )
    exiftool(*mine.split(), *photos)
    for photo in photos:
        photo.chmod(0o640)
        os.utime(photo, (10**9, 10**9))
    tags, data = all_tags(photos), list(map(stripped, photos))

    assert caption(folder, "--embed", "--keywords", 1).status == 0

    assert sorted(folder.iterdir()) == photos
    assert list(map(stripped, photos)) == data
    for photo, before, after in zip(photos, tags, all_tags(photos), strict=True):
        ours = dict.fromkeys(CAPTION_TAGS, CAPTION) | {"XMP-dc:Subject": ["Zo\u00eb", "square"]}
        assert {k: v for k, v in after.items() if "capnet" not in k} == before | ours
        assert (photo.stat().st_mode & 0o777, photo.stat().st_mtime) == (0o640, 10**9)


def test_an_embedded_photo_is_not_encoded_again(caption, folder, monkeypatch):
    caption(folder, "--embed")
    monkeypatch.setattr(Encoder, "pixels", None)
    assert caption(folder, "--embed", "--refresh", "--prefix", "a").status == 0
    assert CAPTION in caption(folder).out


def test_any_name_and_any_caption_reach_exiftool_as_text(caption, folder, hostile):
    photo = as_jpeg(folder, "-all= %d\n#\udce9.png")
    (folder / "link.jpg").symlink_to(photo.name)
    template = " -x &amp; $a \u72ac\U0001f415 {caption}"
    assert caption(folder, "--embed", "--template", template).status == 0
    shutil.copy(photo, folder / "copy.jpg")
    expected = template.replace("{caption}", HOSTILE.replace("\n", " "))
    assert xmp_tags(folder / "copy.jpg")["Description"] == expected
    assert (folder / "link.jpg").is_symlink()


@pytest.mark.parametrize("start", ["", "\u72ac "])
def test_older_fields_do_not_hide_the_caption(caption, folder, start):
    photo, flags = as_jpeg(folder), ["--embed", "--template", start + "{caption}"]
    exiftool("-EXIF:ImageDescription=SONY DSC", "-IPTC:Caption-Abstract=SONY DSC", photo)
    exiftool("-IPTC:City=Bath", "-IPTCDigest=new", photo)
    assert caption(folder, *flags).status == 0
    (tags,) = all_tags([photo])
    assert tags["IFD0:ImageDescription"] == start + CAPTION
    assert tags.get("IPTC:Caption-Abstract") == (None if start else CAPTION)
    assert tags["Photoshop:IPTCDigest"] == tags["File:CurrentIPTCDigest"]
    assert read_description(photo).is_capnets


def test_a_lossless_webp_stays_transparent(caption, folder):
    (picture := Image.open(folder / "b.png")).putalpha(128)
    picture.save(photo := folder / "a.webp", lossless=True)
    assert caption(photo, "--embed").status == 0
    assert Image.open(photo).tobytes() == picture.tobytes()
    assert exiftool("-s3", "-WebP_Flags", photo).strip() == b"XMP, Alpha"


def test_overwrite_keeps_translations_and_a_phones_extended_xmp(caption, folder):
    photo = as_jpeg(folder)
    languages = "-Description=mine", "-Description-en-GB=mine", "-Description-de=meins"
    exiftool(*languages, "-XMP-dc:Source=" + "x" * 70_000, photo)
    assert caption(folder, "--embed").status == 2
    assert caption(folder, "--embed", "--overwrite").status == 0
    tags = xmp_tags(photo)
    texts = [tags[f"Description{language}"] for language in ("", "-en-GB", "-de")]
    assert (texts, len(tags["Source"])) == ([CAPTION, CAPTION, "meins"], 70_000)


def test_a_scientific_tiff_keeps_the_description_of_its_layout(caption, folder):
    pixels = np.array(Image.open(folder / "b.png"))
    tifffile.imwrite(folder / "stack.tif", np.stack([pixels] * 2), imagej=True)
    assert caption(folder / "stack.tif", "--embed", "--overwrite").status == 0
    with tifffile.TiffFile(folder / "stack.tif") as tiff:
        assert (tiff.imagej_metadata["images"], (tiff.asarray() == pixels).all()) == (2, True)


def test_what_exiftool_cannot_write_is_named_or_gets_a_sidecar(caption, folder):
    Image.open(folder / "b.png").save(folder / "a.bmp")
    shutil.copy(folder / "a.bmp", folder / "a-really-bmp.jpg")
    result = caption(folder, "--embed")
    assert (result.status, "bmp.jpg: exiftool cannot write it" in result.err) == (1, True)
    assert (folder / "a-really-bmp.jpg").read_bytes() == (folder / "a.bmp").read_bytes()
    assert {xmp_tags(folder / name)["Description"] for name in ("a.bmp.xmp", "b.png")} == {CAPTION}


def test_a_photo_that_changes_meanwhile_is_left(caption, folder, monkeypatch):
    def slowly(*arguments, edited=Exiftool.edited):
        exiftool("-Rating=5", folder / "b.png")
        return edited(*arguments)

    monkeypatch.setattr(Exiftool, "edited", slowly)
    assert "another program" in caption(folder, "--embed").err
    assert (xmp_tags(folder / "b.png"), os.listdir(folder)) == ({"Rating": 5}, ["b.png"])


def test_an_exiftool_that_dies_costs_one_photo(caption, folder, monkeypatch):
    def dying(tool, *arguments, execute=Exiftool._execute):
        monkeypatch.setattr(Exiftool, "_execute", execute)
        tool._process.kill()
        return execute(tool, *arguments)

    shutil.copy(folder / "b.png", folder / "c.png")
    monkeypatch.setattr(Exiftool, "_execute", dying)
    result = caption(folder, "--embed")
    assert (result.status, "b.png: exiftool cannot write it: it stop" in result.err) == (1, True)
    assert read_description(folder / "c.png").text == CAPTION


def test_a_kill_leaves_no_exiftool_running(tmp_path):
    script = (
        "import os; from capnet.outputs.exiftool import Exiftool; tool = Exiftool();"
        "tool._execute('-ver'); print(tool._process.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)

    def is_running():
        command = ["ps", "-o", "stat=", "-p", run.stdout.strip()]
        return subprocess.run(command, capture_output=True).stdout.strip()[:1] not in (b"", b"Z")

    assert run.returncode == -signal.SIGKILL
    wait_until(lambda: not (is_running() or os.listdir(tmp_path)))


def test_without_exiftool_the_message_says_how_to_get_it(caption, folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = caption(folder, "--embed")
    assert (result.status, "install exiftool" in result.err) == (2, True)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.slow
def test_300_photos_killed_at_random_all_open_and_have_one_caption(trained, tmp_path):
    folder, rng = tmp_path / "photos", random.Random(0)
    for name in draw_dataset(folder, 300, seed=3):
        picture, suffix = Image.open(folder / name), rng.choice([".jpg", ".webp", ".tif", ".png"])
        picture.load()
        (folder / name).unlink()
        picture.save((folder / name).with_suffix(suffix))
    (folder / "captions.csv").unlink()
    photos = sorted(folder.iterdir())
    pixels = [capnet.load_photo(photo).tobytes() for photo in photos]
    command = [
        sys.executable,
        "-m",
        "tests.support",
        "caption",
        folder,
        "--embed",
        "--skip-existing",
    ]
    command += ["--model", trained.folder]
    for photo in photos[10:260:25]:
        size, process = photo.stat().st_size, subprocess.Popen(command, cwd=ROOT)
        while photo.stat().st_size == size:
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.05))
        process.send_signal(rng.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
        assert process.wait() != 0
        assert [capnet.load_photo(photo).tobytes() for photo in photos] == pixels
    subprocess.run(command, cwd=ROOT, check=True)
    assert sorted(folder.iterdir()) == photos
    assert [capnet.load_photo(photo).tobytes() for photo in photos] == pixels
    captions = capnet.Captioner.load(trained.folder).caption(photos)
    assert [tags["XMP-dc:Description"] for tags in all_tags(photos)] == [c.text for c in captions]
    assert {photo.read_bytes().count(b"<dc:description>") for photo in photos} == {1}
