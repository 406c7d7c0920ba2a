"""What people care about in their files is still there after capnet has written."""

import io
import json
import os
import random
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image, ImageSequence

from capnet import CapnetError, Caption
from capnet.outputs import DoubtPolicy, open_writer
from capnet.photos import descriptions
from capnet.photos.descriptions import read_description
from capnet.photos.metadata import Metadata
from tests.exif import exiftool, needs_exiftool, xmp_tags
from tests.outputs.test_library import contents
from tests.outputs.test_streams import SUFFIXES, images_in
from tests.support import CAPTION, camera_exif

PICTURE = Image.effect_noise((64, 48), 60).convert("RGB")
XMP = b"http://ns.adobe.com/xap/1.0/\0"
WRITERS = ["--embed", "--format=xmp"]


def packet(body):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"'
        ' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/">'
        f"{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def described(text, language="x-default"):
    item = f'<rdf:li xml:lang="{language}">{text}</rdf:li>'
    return f"<dc:description><rdf:Alt>{item}</rdf:Alt></dc:description>"


def segment(number, content):
    return bytes([0xFF, 0xE0 + number]) + struct.pack(">H", len(content) + 2) + content


def jpeg(*segments, **options):
    PICTURE.save(file := io.BytesIO(), options.pop("format", "JPEG"), **options)
    return file.getvalue()[:2] + b"".join(segments) + file.getvalue()[2:]


def heic():
    pillow_heif.from_pillow(PICTURE).save(file := io.BytesIO())
    return file.getvalue()


@needs_exiftool
@pytest.mark.parametrize("flag", WRITERS)
def test_words_in_odd_or_broken_metadata_are_named_and_left(caption, tmp_path, flag):
    mine = packet(described("Grandma and Joe"))
    exif = Image.Exif()
    exif[270] = "Grandma and Joe, on the pier"
    files = {
        "ampersand": jpeg(segment(1, XMP + mine.replace(b" and ", b" & "))),
        "latin-1": jpeg(segment(1, XMP + mine.replace(b"Joe", b"Zo\xeb"))),
        "first-of-two": jpeg(segment(1, XMP + mine), segment(1, XMP + packet(""))),
        "namespace": jpeg(segment(1, XMP + mine.replace(b"/1.1/", b"/1.0"))),
        "cut-exif": jpeg(segment(1, exif.tobytes()[:-8])),
        "extended": jpeg(),
    }
    for name, content in files.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)
    exiftool("-XMP-dc:Description=" + "A letter. " * 7000, tmp_path / "extended.jpg")
    before = contents(tmp_path)
    result = caption(tmp_path, flag)
    assert contents(tmp_path) == before
    assert all(f"{name}.jpg" in result.err for name in files)


@needs_exiftool
def test_exiftool_has_the_last_word_on_a_photo_that_it_is_to_write(caption, folder, monkeypatch):
    exiftool("-Description=mine", folder / "b.png")
    monkeypatch.setattr(descriptions, "read_metadata", lambda photo: Metadata())
    before = contents(folder)
    assert "b.png: it has a description" in caption(folder, "--embed").err
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("photo", "name"),
    [
        ("IMG_1.png", "IMG_1.png.json"),
        ("IMG_1.png", "IMG_1.png.supplemental-metadata.json"),
        ("IMG_1(2).png", "IMG_1.png.supplemental-metadata(2).json"),
        ("IMG_1-edited.png", "IMG_1.png.json"),
        (
            "PXL_20240817_202602411.PORTRAIT.png",
            "PXL_20240817_202602411.PORTRAIT.png.supplement.json",
        ),
    ],
)
def test_google_takeouts_json_is_a_description(caption, folder, photo, name):
    (folder / "b.png").rename(folder / photo)
    (folder / name).write_text(json.dumps({"title": photo, "description": "Biscuit"}))
    assert caption(folder, "--format=xmp", "--skip-existing").status == 0
    assert (read_description(folder / photo).text, len(os.listdir(folder))) == ("Biscuit", 2)
    (folder / name).write_text('{"description": "Bis')
    assert f"{name}, line 1: not valid JSON" in caption(folder, "--format=xmp").err
    (folder / name).write_text(json.dumps({"title": photo, "description": ""}))
    assert caption(folder, "--format=xmp").status == 0


def mpo_with_late_xmp():
    content = jpeg(format="MPO", save_all=True, append_images=[PICTURE.rotate(180)])
    start = content.index(b"MPF\0") - 4
    end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
    late = segment(1, XMP + packet("<xmp:Rating>4</xmp:Rating>"))
    offset = Image.open(io.BytesIO(content)).mpinfo[0xB002][1]["DataOffset"]
    index = content[start:end].replace(
        struct.pack("<I", offset), struct.pack("<I", offset + len(late))
    )
    return content[:start] + index + late + content[end:]


FRAGILE = {
    "signed.jpg": lambda: jpeg(
        segment(11, b"JP\0\1\0\0\0\1\0\0\0\x30jumb\0\0\0\x1ejumdc2pa\0\x11\0\x10")
    ),
    "motion.heic": lambda: (
        heic() + struct.pack(">I4s", 24, b"mpvd") + b"\0\0\0\x10ftypmp42\0\0\0\0"
    ),
    "stereo.mpo": mpo_with_late_xmp,
}


@needs_exiftool
@pytest.mark.parametrize("name", FRAGILE)
def test_a_photo_that_embedding_would_harm_gets_a_sidecar(caption, tmp_path, name):
    (photo := tmp_path / name).write_bytes(before := FRAGILE[name]())
    result = caption(photo, "--embed")
    assert (result.status, photo.read_bytes()) == (0, before)
    assert f"so the caption goes in {name}.xmp" in result.err
    assert read_description(photo).is_capnets


@pytest.mark.parametrize(("version", "is_harmed"), [(12.57, True), (13.09, False)])
def test_a_gain_map_needs_a_recent_exiftool(version, is_harmed):
    from capnet.outputs.intact import harm_done

    content = heic().replace(b"\0\0hvc1", b"\0\0tmap", 1)
    assert bool(harm_done(content, content, version)) == is_harmed


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_a_changed_byte_of_the_picture_is_noticed(kind):
    from capnet.outputs.intact import harm_done

    content = bytearray(before := jpeg(format=kind))
    content[-200] ^= 1
    assert (harm_done(before, before, 13.5), bool(harm_done(before, bytes(content), 13.5))) == (
        None,
        True,
    )


@needs_exiftool
def test_later_images_and_a_trailing_video_survive_embedding(caption, tmp_path):
    (pair := tmp_path / "a.mpo").write_bytes(
        jpeg(format="MPO", save_all=True, append_images=[PICTURE])
    )
    (motion := tmp_path / "b.jpg").write_bytes(jpeg() + (video := b"\0\0\0\x18ftypmp42" * 50))
    frames = [frame.tobytes() for frame in ImageSequence.Iterator(Image.open(pair))]
    assert caption(tmp_path, "--embed").status == 0
    assert sorted(tmp_path.iterdir()) == [pair, motion]
    assert [frame.tobytes() for frame in ImageSequence.Iterator(Image.open(pair))] == frames
    assert (motion.read_bytes().endswith(video), read_description(motion).is_capnets) == (
        True,
        True,
    )


@needs_exiftool
@pytest.mark.parametrize(("flag", "name"), list(zip(WRITERS, ["b.png", "b.png.xmp"], strict=True)))
def test_keywords_go_into_each_list_that_the_file_has(caption, folder, keywords, flag, name):
    exiftool("-HierarchicalSubject=UK|Bath", "-TagsList=UK/Bath", "-Subject=Bath", folder / name)
    caption(folder, flag, "--keywords", 2)
    keywords[:] = ["blue", "box"]
    caption(folder, flag, "--keywords", 2, "--refresh")
    tags = xmp_tags(folder / name)
    lists = [tags[tag] for tag in ("Subject", "HierarchicalSubject", "TagsList")]
    assert lists == [[first, "blue", "box"] for first in ("Bath", "UK|Bath", "UK/Bath")]


@pytest.mark.parametrize(
    "raw", [b"no camera", b"R5 2019:01:01 08:00:00", b"D70 2024:05:05 10:00:00"]
)
def test_a_raw_file_of_another_shot_does_not_get_its_namesakes_caption(caption, tmp_path, raw):
    (tmp_path / "IMG_1.JPG").write_bytes(jpeg(exif=camera_exif()))
    (tmp_path / "IMG_1.DNG").write_bytes(raw)
    assert "skipped " + str(tmp_path / "IMG_1.DNG") in caption(tmp_path, "--format=xmp").err
    assert [path.name for path in tmp_path.glob("*.xmp")] == ["IMG_1.JPG.xmp"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_begun_in_another_folder_is_refused(caption, folder, tmp_path, monkeypatch, suffix):
    shutil.copytree(folder, other := tmp_path / "other")
    flags = "--output", f"../all.{suffix}", "--skip-existing"
    monkeypatch.chdir(folder)
    assert [caption(".", *flags).status for _ in range(2)] == [0, 0]
    monkeypatch.chdir(other)
    result = caption(".", *flags)
    assert (result.status, "begun in another folder, ../photos" in result.err) == (2, True)
    assert caption(other, folder, *flags).status == 0
    assert images_in(tmp_path / f"all.{suffix}") == ["b.png", str(other / "b.png")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", "Backup key is in D:/safe, ask Anna"),
        ("notes.txt", "Anna\t555 0100\n"),
        ("notes.txt", "a.png\ta dog\nask Anna"),
        ("metadata.jsonl", '{"image": "a.png", "text": "mine"}\n'),
        ("a.jsonl", '{"image": "a.png", "caption": "my "own" words", "logprob": -1}'),
        ("a.csv", "image,caption,confidence,logprob,rank,doubtful\na.png,my words"),
        ("images.json", '[{"file_name": "a.png", "image_id": 1}]'),
    ],
)
def test_what_capnet_did_not_write_is_not_continued(caption, folder, tmp_path, name, content):
    (out := tmp_path / name).write_text(content)
    assert caption(folder, "--output", out, "--skip-existing").status == 2
    assert out.read_text() == content


def test_a_note_after_a_gallerys_photos_stays(caption, folder, tmp_path):
    caption(folder, "--output", out := tmp_path / "a.html")
    out.write_text(out.read_text().replace("</main>", "</main><p>By Anna</p>"))
    shutil.copy(folder / "b.png", folder / "c.png")
    caption(folder, "--output", out, "--skip-existing")
    assert ("By Anna" in out.read_text(), len(images_in(out))) == (True, 2)


def test_a_copy_of_a_sidecar_is_as_private_as_its_source(caption, folder):
    shutil.copy(folder / "b.png", folder / "b.jpg")
    (folder / "b.xmp").write_bytes(packet("<xmp:Rating>4</xmp:Rating>"))
    (folder / "b.xmp").chmod(0o600)
    caption(folder, "--format=xmp")
    assert [path.stat().st_mode & 0o777 for path in folder.glob("*.xmp")] == [0o600] * 3


def write(kind, photo, **options):
    """Whether the writer named the photo in place of writing."""
    fields = {"logprob": -1.0, "confidence": 0.5, "words": (), "finished": True}
    with open_writer(kind, options.pop("output", None), DoubtPolicy(), **options) as writer:
        for each in photo:
            with suppress(CapnetError):
                if writer.wants(each):
                    writer.write(
                        [Caption(text=CAPTION, image=str(each), keywords=("dog",), **fields)]
                    )
        return writer


PIECES = [
    "<xmp:Rating>4</xmp:Rating>",
    "<xmp:Label> two  spaces </xmp:Label>",
    "<dc:subject><rdf:Seq><rdf:li> Köln</rdf:li><rdf:li>007</rdf:li></rdf:Seq></dc:subject>",
    "<lr:hierarchicalSubject><rdf:Bag><rdf:li>UK|Bath</rdf:li></rdf:Bag></lr:hierarchicalSubject>",
    '<dc:title><rdf:Alt><rdf:li xml:lang="de">Titel</rdf:li></rdf:Alt></dc:title>',
    "<!-- a comment --><dc:source><![CDATA[a < b]]></dc:source>",
]
TEXTS = [
    "",
    "",
    "",
    described(""),
    described("Dig"),
    described("meins", "de"),
    "<dc:description>a</dc:description>",
]
DAMAGE = [(b"", b"")] * 4 + [(b"4<", b"4 & 5<"), (b"\xc3\xb6", b"\xf6"), (b"</rdf:RDF>", b"")]


@needs_exiftool
@pytest.mark.parametrize("where", ["sidecar", "beside", "embed"])
def test_all_that_exiftool_read_is_still_there_or_the_photo_is_named(tmp_path, caplog, where):
    rng, files = random.Random(where), {}
    for number in range(40):
        body = "".join([*rng.sample(PIECES, rng.randint(1, 5)), rng.choice(TEXTS)])
        content = packet(body).replace(*rng.choice(DAMAGE))
        photo = tmp_path / f"{number}.{rng.choice(['jpg', 'webp', 'avif'])}"
        PICTURE.save(photo, exif=camera_exif(), xmp=b"" if where == "sidecar" else content)
        files[photo] = Path(f"{photo}.xmp") if where == "sidecar" else photo
        if where == "sidecar":
            files[photo].write_bytes(content)

    def read():
        layout = ["--System:all", "--File:all", "--ExifTool:all", "--XMPToolkit", "--MediaData*"]
        records = json.loads(exiftool("-json", "-G1", "-n", "-m", *layout, *files.values()))
        listed = (
            (k, v if isinstance(v, list) else [v])
            for r in records
            for k, v in [*r.items(), ("", 0)]
        )
        found = [set()]
        for tag, values in listed:
            found.append(set()) if not tag else found[-1].update(
                (tag, v) for v in values if v != ""
            )
        return found

    before, content = read(), contents(tmp_path)
    writer = write("xmp", files, embed=where == "embed", keywords=1)
    assert min(writer.written, writer.skipped) >= 8
    for (photo, file), old, new in zip(files.items(), before, read(), strict=False):
        is_named = any(str(photo) in message for message in caplog.messages)
        assert file.read_bytes() == content[file.name] if is_named else old <= new
        assert not (is_named ^ any("Description" in tag for tag, _ in old)) or is_named
        assert is_named or read_description(photo).text == CAPTION


def test_appending_only_adds_bytes(tmp_path):
    rng, pieces = (
        random.Random(0),
        ["déjà vu", "żółty", "犬", " ", "\r\n", "\n", ", ", "\ufeff", "."],
    )
    codecs = ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp1250", "cp932"]
    added = 0
    for number in range(300):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 5)))
        (file := tmp_path / f"{number}.txt").write_bytes(
            before := text.encode(rng.choice(codecs), "ignore")
        )
        if write("txt", [tmp_path / f"{number}.png"], append=True).skipped:
            assert file.read_bytes() == before
            continue
        after, added = iter(file.read_bytes()), added + 1
        assert all(byte in after for byte in before)  # in order
        assert CAPTION.encode() in file.read_bytes().replace(b"\0", b"")
    assert added > 150


@pytest.mark.parametrize("kind", ["text", "jsonl", "csv"])
def test_a_file_of_results_that_a_person_edited_only_grows(tmp_path, kind):
    rng, out, grown = random.Random(kind), tmp_path / "out", 0
    for _ in range(60):
        out.unlink(missing_ok=True)
        write(kind, ["/a.png", "/b.png"], output=out, skip_existing=True)
        text = out.read_text().replace(CAPTION, rng.choice(["déjà vu", "a, b", 'my "own"']))
        text = text.replace("\n", rng.choice(["\n", "\r\n", "\n\n"]))
        text = rng.choice([text, text.rstrip(), text + "ask Anna"])
        out.write_bytes(before := text.encode(rng.choice(["utf-8", "utf-8-sig", "cp1252"])))
        with suppress(CapnetError):
            write(kind, ["/a.png", "/b.png", "/c.png"], output=out, skip_existing=True)
        assert out.read_bytes().startswith(before)
        grown += out.read_bytes().count(b"/c.png")
        assert out.read_bytes().count(b"/b.png") == 1
    assert grown > 15
