import os
import struct
import sys
import time
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from capnet import PhotoError, load_photo
from capnet.photos.find import find_photos
from capnet.photos.load import decode_photo, read_photo_bytes
from tests.support import DATA, needs_data

pillow_heif.register_heif_opener()

RED, WHITE = (200, 30, 30), (255, 255, 255)
UPRIGHT = np.arange(2 * 3 * 3, dtype=np.uint8).reshape(2, 3, 3) * 14
# How a camera stores UPRIGHT under each orientation, from the EXIF standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}


def colour(path):
    photo = load_photo(path)
    assert photo.mode == "RGB"
    return photo.getpixel((0, 0))


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_undone_once(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(STORED[orientation].copy()).save(path, exif=exif, lossless=True)
    with Image.open(path) as opened:
        for photo in (path, opened, load_photo(path)):
            assert np.array_equal(load_photo(photo), UPRIGHT)


@pytest.mark.parametrize(
    ("mode", "value", "suffix", "expected"),
    [
        ("L", 90, "png", (90, 90, 90)),
        ("1", 1, "png", WHITE),
        ("P", RED, "gif", RED),
        ("CMYK", (0, 255, 255, 0), "tif", (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
        ("I;16", 100 * 257, "png", (100, 100, 100)),
        ("I;16", 100 * 257, "tif", (100, 100, 100)),
        ("I", 100 * 257, "tif", (100, 100, 100)),
        ("F", 0.2, "tif", (51, 51, 51)),
        ("RGBA", (*RED, 0), "png", WHITE),
        ("RGBA", (0, 0, 0, 51), "png", (204, 204, 204)),
        ("LA", (0, 0), "png", WHITE),
    ],
)
def test_every_mode_becomes_8_bit_rgb_on_white(tmp_path, mode, value, suffix, expected):
    Image.new(mode, (8, 8), value).save(tmp_path / f"a.{suffix}")
    assert colour(tmp_path / f"a.{suffix}") == expected


@pytest.mark.parametrize(
    ("mode", "value", "key"), [("P", RED, 0), ("RGB", RED, RED), ("L", 9, 9), ("I;16", 900, 900)]
)
def test_a_transparent_colour_key_shows_white(tmp_path, mode, value, key):
    Image.new(mode, (4, 4), value).save(tmp_path / "a.png", transparency=key)
    assert colour(tmp_path / "a.png") == WHITE


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.heic", "HEIF"),
        ("a.avif", "AVIF"),
        ("a.webp", "WEBP"),
        ("a.mpo", "MPO"),
        ("a.gif", "GIF"),
        ("a.JPG", "MPO"),
        ("png.jpg", "PNG"),
    ],
)
def test_formats_are_found_and_give_their_first_frame(tmp_path, name, kind):
    first, second = Image.new("RGB", (64, 64), RED), Image.new("RGB", (64, 64), "blue")
    first.save(tmp_path / name, kind, save_all=True, append_images=[second])
    (found,) = find_photos([tmp_path])
    assert colour(found) == pytest.approx(RED, abs=6)


def test_a_200_megapixel_jpeg_is_decoded_at_reduced_size(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "phone.jpg")
    assert load_photo(tmp_path / "phone.jpg", 448).size == (2040, 1530)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic", "avif", "bmp"])
def test_pillows_pixel_limit_is_neither_applied_nor_changed(tmp_path, monkeypatch, suffix):
    """A second thread looks at the settings at every call that the loading thread makes."""
    Image.new("RGB", (64, 48), RED).save(path := tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)

    def settings():
        return Image.MAX_IMAGE_PIXELS, tuple(warnings.filters)

    before, seen = settings(), set()
    load_photo(path)  # imports Pillow's plugins, which would make the watched load slow
    with ThreadPoolExecutor(1) as watcher:
        sys.setprofile(
            lambda _, event, __: event == "call" and seen.add(watcher.submit(settings).result())
        )
        try:
            photo = load_photo(path)
        finally:
            sys.setprofile(None)
    assert (photo.size, seen) == ((64, 48), {before})


def test_a_photo_over_the_limit_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", 20000, 12501)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    began = time.monotonic()
    with pytest.raises(PhotoError, match=r"huge\.png.*limit of 250 megapixels"):
        load_photo(path)
    assert time.monotonic() - began < 2


@pytest.mark.parametrize(
    ("keep", "cause"),
    [(slice(0), "empty"), (slice(2000), "truncated"), (slice(50, None), "not an image")],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, keep, cause):
    Image.effect_noise((200, 200), 60).save(path := tmp_path / "bad.jpg")
    path.write_bytes(path.read_bytes()[keep])
    with pytest.raises(PhotoError, match=rf"bad\.jpg: .*{cause}"):
        load_photo(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_named_pipe_does_not_hang_the_loader(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    with pytest.raises(PhotoError, match="not a file"):
        load_photo(tmp_path / "pipe.jpg")


def test_a_photo_is_decoded_from_the_bytes_that_were_read(tmp_path):
    Image.new("RGB", (8, 8), RED).save(path := tmp_path / "a.png")
    content = read_photo_bytes(path)
    Image.new("RGB", (8, 8), WHITE).save(path)
    assert decode_photo(content, path).getpixel((0, 0)) == RED
    with pytest.raises(PhotoError, match=r"a\.png: not an image"):
        decode_photo(content[5:], path)


def test_a_file_over_the_limit_is_not_read(tmp_path):
    with open(path := tmp_path / "film.jpg", "wb") as file:
        file.truncate(2 * 10**9 + 1)
    with pytest.raises(PhotoError, match="limit of 2 GB"):
        load_photo(path)


def test_damaged_exif_does_not_lose_the_photo(tmp_path):
    Image.new("RGB", (8, 8), RED).save(tmp_path / "a.png", exif=b"Exif\0\0not a TIFF header")
    assert colour(tmp_path / "a.png") == RED


def test_the_command_line_does_not_show_pillows_remarks(caption, folder, recwarn):
    with Image.open(folder / "b.png") as photo:
        photo.save(folder / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0cut short")
    with pytest.warns(UserWarning, match="EXIF"):
        load_photo(folder / "a.jpg")
    assert (caption(folder).err, list(recwarn)) == ("", [])


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_are_searched_in_order_without_litter_or_loops(tmp_path, caplog):
    top = tmp_path / "top"
    make(top, "b.jpg", "a/z.PNG", "c.jpeg", "._b.jpg", "__MACOSX/b.jpg", "Thumbs.db", "b.jpg.xmp")
    make(tmp_path, "beside.jpg", "elsewhere/e.jpg")
    (top / "a" / "up").symlink_to(top)
    (top / "a" / "higher").symlink_to(tmp_path)
    (top / "self.jpg").symlink_to(top / "self.jpg")
    (top / "linked").symlink_to(tmp_path / "elsewhere")
    found = [path.relative_to(top).as_posix() for path in find_photos([top])]
    assert found == ["a/z.PNG", "b.jpg", "c.jpeg", "linked/e.jpg"]
    assert not caplog.records


def test_other_programs_bundles_are_entered_only_when_named(tmp_path):
    bundles = ["My.photoslibrary", "Cat Previews.LRDATA", "a/@eaDir", "#recycle"]
    make(tmp_path, "a/b.jpg", *(f"{bundle}/0/thumb.jpg" for bundle in bundles))
    assert list(find_photos([tmp_path])) == [tmp_path / "a/b.jpg"]
    assert list(find_photos([tmp_path / bundles[0]])) == [tmp_path / bundles[0] / "0/thumb.jpg"]


def test_pictures_that_are_not_read_are_counted(tmp_path, caplog):
    make(tmp_path, "a.psd", "b.PSD", "c.tga", "notes.doc", "README")
    Image.new("RGB", (8, 8)).save(tmp_path / "download.jpg_large", "JPEG")
    os.mkfifo(tmp_path / "pipe")
    assert list(find_photos([tmp_path])) == []
    counts = "2 .psd, 1 .tga, 1 without a photo's extension"
    assert caplog.messages == [f"passed over 4 picture(s) of other kinds: {counts}"]


def test_videos_are_counted_in_one_line(tmp_path, caplog):
    make(tmp_path, "sub/c.mp4", "d.MOV")
    assert list(find_photos([tmp_path])) == []
    assert caplog.messages == ["passed over 2 video(s)"]


@needs_data
def test_real_orientation_samples_come_out_alike():
    upright, *others = (
        np.array(load_photo(path).resize((60, 40)), float)
        for path in sorted((DATA / "formats/orientation").glob("*.jpg"))
    )
    assert len(others) == 7
    assert all(np.abs(other - upright).mean() < 3 for other in others)


@needs_data
def test_a_real_16_bit_png_keeps_its_shades():
    shades = np.array(load_photo(DATA / "formats/pngsuite/basn0g16.png"))
    assert len(np.unique(shades)) > 100
    assert (shades == 255).mean() < 0.05
