import io
import struct
import sys

import brotli
import numpy as np
import pillow_jxl  # noqa: F401
import pytest
import tifffile
from PIL import Image, ImageOps

from capnet import PhotoError, load_photo
from capnet.photos import formats
from capnet.photos.descriptions import read_description
from capnet.photos.find import find_photos
from capnet.photos.xmp import DESCRIPTION, Packet
from tests.support import SAME_SHOT, camera_exif

RED, BLUE = (255, 0, 0), (0, 0, 255)


def flag(size=(480, 320)):
    """Blue, with red in its top left corner."""
    picture = Image.new("RGB", size, BLUE)
    picture.paste(RED, (0, 0, size[0] // 2, size[1] // 2))
    return picture


def turned(picture, orientation):
    picture.getexif()[274] = orientation
    return ImageOps.exif_transpose(picture)


def difference(a, b):
    assert (a.width > a.height) == (b.width > b.height)
    return np.abs(np.array(a.resize(b.size), float) - np.array(b)).mean()


def write_dng(path, preview, orientation=1, compressed=False, description=None):
    """A preview, and below it a sensor that saw only green."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Test"), (274, "H", 1, orientation)]
    sensor = np.tile(np.array([[0, 60000], [60000, 0]], np.uint16), (160, 240))
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as tiff:
        layout = {"subfiletype": 1, "subifds": 1, "rowsperstrip": preview.height, "metadata": None}
        tiff.write(np.array(preview), extratags=tags, description=description, **layout)
        tiff.write(sensor, photometric="cfa", extratags=pattern, metadata=None)
    if compressed:
        preview.save(jpeg := io.BytesIO(), "JPEG", quality=95)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages[0].tags["Compression"].overwrite(7)
            tiff.pages[0].tags["StripByteCounts"].overwrite(jpeg.tell())
            tiff.filehandle.seek(tiff.pages[0].dataoffsets[0])
            tiff.filehandle.write(jpeg.getvalue())
    return path


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_raw_file_is_read_from_its_preview_upright(tmp_path, orientation, compressed):
    photo = write_dng(tmp_path / "a.DNG", flag(), orientation, compressed)
    assert difference(load_photo(photo), turned(flag(), orientation)) < 3


def test_a_raw_file_with_only_a_thumbnail_is_developed(tmp_path):
    picture = load_photo(write_dng(tmp_path / "a.dng", flag((120, 80)), orientation=6))
    assert picture.size == (160, 240)
    assert picture.getpixel((80, 120)) == pytest.approx((0, 255, 0), abs=20)


def test_a_damaged_raw_file_is_named_and_a_jpeg_under_its_name_is_read(tmp_path):
    (tmp_path / "a.nef").write_bytes(b"no" * 500)
    with pytest.raises(PhotoError, match=r"a\.nef: not a RAW file that LibRaw reads: [A-Z]"):
        load_photo(tmp_path / "a.nef")
    flag().save(tmp_path / "b.dng", "JPEG")
    assert difference(load_photo(tmp_path / "b.dng"), flag()) < 3


def test_a_jpeg_stands_for_its_raw_file(tmp_path, caplog):
    for name in ("a.CR2", "A.jpg", "b.nef", "c.dng", "c.png", "d.jxl"):
        (tmp_path / name).touch()
    (tmp_path / "a.CR2").write_bytes(SAME_SHOT)
    flag().save(tmp_path / "A.jpg", exif=camera_exif())
    found = [path.name for path in find_photos([tmp_path])]
    assert (found, caplog.messages) == (["A.jpg", "b.nef", "c.dng", "c.png", "d.jxl"], [])


def test_without_their_extras_they_are_counted_or_named(tmp_path, monkeypatch, caplog):
    write_dng(tmp_path / "a.dng", flag())
    flag().save(tmp_path / "b.jxl")
    for module in ("rawpy", "pillow_jxl"):
        monkeypatch.setitem(sys.modules, module, None)
    assert list(find_photos([tmp_path])) == []
    for name, extra in (("a.dng", "raw"), ("b.jxl", "jxl")):
        assert f'1 {extra.upper()} file(s). To read them, run: pip install "capnet[' in caplog.text
        with pytest.raises(PhotoError, match=rf"capnet\[{extra}\]"):
            load_photo(tmp_path / name)


@pytest.mark.parametrize("use_container", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (64, 48), (40, 256), (480, 320), (513, 7), (9000, 3)])
def test_jpeg_xl_is_read_and_its_size_known_beforehand(tmp_path, size, use_container):
    flag(size).save(tmp_path / "a.jxl", lossless=True, effort=1, use_container=use_container)
    assert formats.jxl_size((tmp_path / "a.jxl").read_bytes()) == size
    assert load_photo(tmp_path / "a.jxl").tobytes() == flag(size).tobytes()


def test_a_jpeg_that_was_packed_as_jpeg_xl_is_turned_once(tmp_path):
    (exif := Image.Exif())[274] = 6
    flag().save(tmp_path / "a.jpg", exif=exif, quality=95)
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.jxl", lossless_jpeg=True)
    assert difference(load_photo(tmp_path / "a.jxl"), turned(flag(), 6)) < 3


def test_jpeg_xl_that_is_cut_or_over_the_limit_is_named(tmp_path, monkeypatch):
    flag().save(photo := tmp_path / "a.jxl")
    photo.write_bytes(photo.read_bytes()[:40])
    with pytest.raises(PhotoError, match=r"a\.jxl: the JPEG XL file is damaged"):
        load_photo(photo)
    monkeypatch.setattr(formats, "MAX_PIXELS", 1000)
    with pytest.raises(PhotoError, match="480x320 is over the limit"):
        load_photo(photo)


def test_descriptions_inside_them_are_found(tmp_path):
    (packet := Packet(b"", tmp_path)).set_text(DESCRIPTION, "mine")
    (exif := Image.Exif())[270] = "mine"
    flag().save(tmp_path / "a.jxl", xmp=packet.to_bytes(), use_container=True)
    flag().save(tmp_path / "b.jxl", exif=exif.tobytes(), use_container=True)
    flag().save(tmp_path / "c.jxl", use_container=True)
    box = b"brobxml " + brotli.compress(packet.to_bytes())
    with open(tmp_path / "c.jxl", "ab") as file:
        file.write(struct.pack(">I", 4 + len(box)) + box)
    write_dng(tmp_path / "d.dng", flag(), description="mine")
    assert [read_description(photo).text for photo in tmp_path.iterdir()] == ["mine"] * 4
