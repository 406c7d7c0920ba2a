import os
import shutil
from dataclasses import replace

from capnet.photos.descriptions import PhotoDescription, read_description
from capnet.server.review.saving import XmpSidecars
from tests.exif import exiftool, needs_exiftool, xmp_tags

CAPNETS = PhotoDescription(
    text="a dog", is_capnets=True, keywords=("Rex", "dog"), capnets_keywords=("dog",)
)


def write_description(photo, description):
    XmpSidecars(photo.parent).write(photo, description)


def test_a_correction_is_a_persons(folder):
    photo = folder / "b.png"
    write_description(photo, CAPNETS)
    assert read_description(photo) == CAPNETS
    for text in ("a dog", "Rex <3\nat the café"):  # even the same words, once a person says so
        corrected = PhotoDescription(text=text, keywords=("Rex",))
        write_description(photo, corrected)
        assert read_description(photo) == corrected
    write_description(photo, CAPNETS)
    assert read_description(photo) == CAPNETS


@needs_exiftool
def test_the_sidecar_that_exists_is_used_and_keeps_the_rest(folder):
    photo, sidecar = folder / "b.png", folder / "b.xmp"
    exiftool("-Rating=3", "-Subject=Rex", "-AltTextAccessibility=mine", "-o", sidecar)
    tags, before = xmp_tags(sidecar), read_description(photo)
    write_description(photo, replace(before, text="Rex\x00asleep"))
    texts = dict.fromkeys(["Description", "ImageDescription"], "Rex asleep")
    assert xmp_tags(sidecar) == tags | texts
    assert sorted(os.listdir(folder)) == ["b.png", "b.xmp"]


@needs_exiftool
def test_a_second_sidecar_keeps_a_text_that_was_not_shown(folder):
    exiftool("-Description=first", "-o", folder / "b.png.xmp")
    exiftool("-Description=second", "-o", folder / "b.xmp")
    write_description(folder / "b.png", PhotoDescription(text="third"))
    assert read_description(folder / "b.png").text == "third"
    assert xmp_tags(folder / "b.xmp") == {"Description": "second"}


@needs_exiftool
def test_a_sidecar_that_two_photos_share_is_copied_for_one_of_them(folder):
    shutil.copy(folder / "b.png", folder / "b.jpg")
    exiftool("-Rating=3", "-o", folder / "b.xmp")
    write_description(folder / "b.png", CAPNETS)
    assert xmp_tags(folder / "b.png.xmp")["Rating"] == 3
    assert read_description(folder / "b.jpg").text == ""
