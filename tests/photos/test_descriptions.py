import os
import struct
import zlib

import pillow_heif
import pytest
from PIL import Image, ImageFile

from capnet import CapnetError
from capnet.photos.descriptions import PhotoDescription, read_description
from tests.exif import exiftool, needs_exiftool

TEXT = "Zoë's tenth birthday"
PICTURE = Image.new("RGB", (64, 48), "teal")


def save(path, **options):
    if path.suffix == ".heic":
        pillow_heif.from_pillow(PICTURE).save(path)
    else:
        PICTURE.save(path, **options)
    return path


def with_exif(path, description):
    exif = Image.Exif()
    exif.update({270: description, 271: "NIKON CORPORATION", 272: "NIKON D70"})
    return save(path, exif=exif)


@needs_exiftool
@pytest.mark.parametrize(
    ("tags", "suffixes"),
    [
        ([f"-XMP-dc:Description={TEXT}"], "jpg png webp tif heic avif gif jp2"),
        ([f"-XMP-tiff:ImageDescription={TEXT}"], "jpg"),
        ([f"-XMP-dc:Description-de={TEXT}"], "jpg"),
        ([f"-EXIF:ImageDescription={TEXT}"], "jpg png webp tif heic avif"),
        ([f"-IPTC:Caption-Abstract={TEXT}", "-IPTC:CodedCharacterSet=UTF8"], "jpg png tif"),
        ([f"-IPTC:Caption-Abstract={TEXT}"], "jpg"),  # in Windows-1252
        ([f"-PNG:Description={TEXT}"], "png"),
    ],
)
def test_a_description_is_found_inside_a_photo_without_decoding_it(
    tmp_path, monkeypatch, tags, suffixes
):
    photos = [save(tmp_path / f"a.{suffix}") for suffix in suffixes.split()]
    exiftool(*tags, *photos)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: pytest.fail("decoded"))
    found = {photo.suffix: read_description(photo) for photo in photos}
    assert found == dict.fromkeys(found, PhotoDescription(text=TEXT))


def test_a_png_is_read_past_its_pixels(tmp_path):
    content, chunk = save(tmp_path / "a.png").read_bytes(), b"tEXtDescription\0mine"
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(content[:-12] + chunk + content[-12:])
    assert read_description(tmp_path / "a.png").text == "mine"


@needs_exiftool
def test_keywords_are_gathered_from_every_place_and_a_sidecars_text_comes_first(tmp_path):
    photo = save(tmp_path / "a.jpg")
    exiftool("-Description=inside", "-IPTC:Keywords=PETS", "-IPTC:Keywords=cake", photo)
    exiftool("-Description=beside", "-Subject=pets", "-o", tmp_path / "a.xmp")
    exiftool("-TagsList=People/Ann", "-HierarchicalSubject=UK|Bath", "-o", tmp_path / "a.jpg.xmp")
    keywords = ("Ann", "Bath", "pets", "cake")
    assert read_description(photo) == PhotoDescription(text="beside", keywords=keywords)


@pytest.mark.parametrize(
    "text",
    [
        "OLYMPUS DIGITAL CAMERA         ",
        "SONY DSC",
        "<KENOX S630  / Samsung S630>",
        "Exif_JPEG_PICTURE",
        "DCIM\\100MEDIA\\DJI_0042.JPG",
        "DCF 1.0",
        "A.JPG",
        " " * 31,
    ],
)
def test_boilerplate_is_no_description(tmp_path, text):
    assert read_description(with_exif(tmp_path / "a.jpg", text)) == PhotoDescription()


@pytest.mark.parametrize(
    "text",
    ["Digital camera", "Dave", "1998", "a", "NIKON", "Dig", "dig", "default", '{"who": "Gran"}'],
)
def test_a_short_text_is_a_description(tmp_path, text):
    assert read_description(with_exif(tmp_path / "a.jpg", text)).text == text


def test_a_word_is_boilerplate_only_where_a_camera_or_program_writes_it(tmp_path):
    exif = Image.Exif()
    exif.update({270: "dav", 271: "HUAWEI"})
    assert read_description(save(tmp_path / "a.jpg", exif=exif)).text == ""
    assert read_description(save(tmp_path / "b.tif", description="ImageJ=1.54f")).text == ""


def test_a_cut_photo_has_none_but_a_damaged_sidecar_is_named(tmp_path):
    for suffix in ("jpg", "png", "tif", "webp"):
        content = save(photo := tmp_path / f"a.{suffix}").read_bytes()
        for length in (0, 3, 9):
            photo.write_bytes(content[:length])
            assert read_description(photo) == PhotoDescription()
    os.mkfifo(tmp_path / "pipe.jpg")
    for name in ("pipe.jpg", "missing/b.jpg"):
        assert read_description(tmp_path / name) == PhotoDescription()
    (tmp_path / "a.xmp").write_text("<a>\n<b></a>")
    with pytest.raises(CapnetError, match=r"a\.xmp, line 2: not valid XML"):
        read_description(tmp_path / "a.jpg")
