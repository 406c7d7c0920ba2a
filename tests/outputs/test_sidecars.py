import errno
import os
import shutil

import pytest

import capnet
from tests.exif import exiftool, needs_exiftool, xmp_tags
from tests.support import CAPTION, HOSTILE, draw_dataset

# As Adobe's programs write: simple values as attributes, and padding after the packet.
COMPACT = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"
 xmlns:dc="http://purl.org/dc/elements/1.1/" dc:description="mine">
<dc:subject><rdf:Bag><rdf:li>K\u00f6ln</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>   """


def exiftool_writes(path, *tags):
    exiftool(*tags, "-o", path)


def captioned(text):
    return dict.fromkeys(("Description", "ImageDescription", "AltTextAccessibility"), text)


def test_text_files_are_a_dataset_again(caption, tmp_path):
    truth = draw_dataset(tmp_path, 9)
    (tmp_path / "captions.csv").unlink()
    result = caption(tmp_path, "--format", "txt")
    assert (result.status, result.out) == (0, "")
    assert (tmp_path / "0-0000.txt").read_text() == "a red circle on white\n"
    dataset = capnet.load_dataset(tmp_path)
    assert {e.photo.name for e in dataset.train + dataset.dev + dataset.test} == set(truth)


def test_a_text_file_is_replaced_only_when_asked(caption, folder):
    (sidecar := folder / "b.txt").write_text("mine")
    assert caption(folder, "--format", "txt").status == 2
    assert caption(folder, "--format", "txt", "--skip-existing").status == 0
    assert sidecar.read_text() == "mine"
    assert caption(folder, "--format", "txt", "--overwrite").status == 0
    assert sidecar.read_text() == f"{CAPTION}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_that_was_saved_empty_has_no_description(caption, folder, encoding):
    (folder / "b.txt").write_text("\r\n", encoding)
    assert caption(folder, "--format", "txt").status == 0
    assert (folder / "b.txt").read_text() == f"{CAPTION}\n"


def test_a_sidecar_over_the_limit_is_named_and_kept(caption, folder):
    with open(folder / "b.png.xmp", "wb") as file:
        file.truncate(20_000_001)
    assert "limit of 20 MB" in caption(folder, "--format", "xmp", "--overwrite").err
    assert (folder / "b.png.xmp").stat().st_size == 20_000_001


@pytest.mark.parametrize("kind", ["txt", "xmp"])
def test_photos_of_one_name_do_not_share_a_sidecar(caption, folder, kind):
    shutil.copy(folder / "b.png", folder / "B.jpg")
    for name in ("b.png", "B.jpg"):  # even in runs of their own
        result = caption(folder / name, "--format", kind, "--sidecar-name", "stem")
        assert "another photo is named" in result.err
    assert {path.name for path in folder.glob(f"*.{kind}")} == {f"b.png.{kind}", f"B.jpg.{kind}"}


def test_a_doubtful_caption_makes_no_file(caption, folder):
    assert "doubtful" in caption(folder, "--format", "xmp", "--min-confidence", 1).err
    assert os.listdir(folder) == ["b.png"]


def test_a_photo_is_not_changed_through_a_link(caption, folder):
    before = (folder / "b.png").read_bytes()
    (folder / "b.txt").symlink_to("b.png")
    assert caption(folder, "--format", "txt", "--overwrite").status == 2
    assert caption(folder, "--output", folder / "b.txt", "--overwrite").status == 2
    assert (folder / "b.png").read_bytes() == before


@pytest.mark.parametrize(("code", "status"), [(errno.EROFS, 1), (errno.ENOSPC, 2)])
def test_a_read_only_folder_is_skipped_and_a_full_disk_ends_the_run(
    caption, folder, monkeypatch, code, status
):
    def failing(source, target):
        if target.parent.name == "a":
            raise OSError(code, os.strerror(code))
        os.rename(source, target)

    shutil.copytree(folder, folder / "a")
    monkeypatch.setattr(os, "replace", failing)
    result = caption(folder, "--format", "txt")
    assert (result.status, (folder / "b.txt").exists()) == (status, status == 1)
    assert f"b.txt: cannot write: {os.strerror(code)}" in result.err
    assert os.listdir(folder / "a") == ["b.png"]


@needs_exiftool
@pytest.mark.parametrize(("naming", "name"), [("full", "b.png.xmp"), ("stem", "b.xmp")])
def test_exiftool_reads_the_caption_back(caption, folder, hostile, naming, name):
    assert caption(folder, "--format", "xmp", "--sidecar-name", naming).status == 0
    text = HOSTILE.replace("\n", " ")
    assert xmp_tags(folder / name) == captioned(text)


@needs_exiftool
def test_other_fields_survive(caption, folder):
    sidecar = folder / "b.png.xmp"
    exiftool_writes(sidecar, "-Rating=3", "-Subject=a", "-Subject=b", "-AltTextAccessibility=mine")
    before = xmp_tags(sidecar)
    assert caption(folder, "--format", "xmp").status == 0
    assert xmp_tags(sidecar) == before | {"Description": CAPTION, "ImageDescription": CAPTION}
    assert (before["Rating"], before["Subject"]) == (3, ["a", "b"])


@needs_exiftool
def test_overwrite_replaces_the_description_but_not_its_translations(caption, folder):
    sidecar = folder / "b.png.xmp"
    exiftool_writes(
        sidecar, "-Description=mine", "-Description-en-GB=mine", "-Description-de=meins"
    )
    before = sidecar.read_bytes()
    assert "Add --overwrite" in caption(folder, "--format", "xmp").err
    assert sidecar.read_bytes() == before
    caption(folder, "--format", "xmp", "--overwrite")
    replaced = captioned(CAPTION) | {"Description-en-GB": CAPTION}
    assert xmp_tags(sidecar) == replaced | {"Description-de": "meins"}


@needs_exiftool
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_with_attributes_is_understood(caption, folder, encoding):
    (sidecar := folder / "b.png.XMP").write_text(COMPACT, encoding, newline="\r\n")
    assert caption(folder, "--format", "xmp").status == 2
    assert caption(folder, "--format", "xmp", "--overwrite").status == 0
    tags = xmp_tags(sidecar)
    assert (tags["Rating"], tags["Subject"], tags["Description"]) == (4, "K\u00f6ln", CAPTION)


@pytest.mark.parametrize(
    ("content", "message"), [("<a>\n<b></a>", "line 2: not valid XML"), ("<a/>", "not an XMP file")]
)
def test_a_damaged_sidecar_is_named_and_kept(caption, folder, content, message):
    shutil.copy(folder / "b.png", folder / "c.png")
    (folder / "b.png.xmp").write_text(content)
    result = caption(folder, "--format", "xmp", "--overwrite")
    assert (result.status, (folder / "b.png.xmp").read_text()) == (1, content)
    assert message in result.err


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"ohwx dog", "ohwx dog, {}\n"),
        (b"ohwx dog,\n", "ohwx dog, {}\n"),
        (b"\r\nRex sits. \r\nRex lies\r\n", "\r\nRex sits. {} \r\nRex lies\r\n"),
        (b"d\xe9j\xe0 vu\r\n", "d\xe9j\xe0 vu, {}\r\n"),
        (b"\xff\xfea\0\n\0", "\xff\xfea\0,\0 \0{}\n\0"),
        (b"a blue square on whiteboard", "a blue square on whiteboard, {}\n"),
        (b" \n", "{}\n \n"),
    ],
)
def test_append_adds_to_the_first_line_once(caption, folder, before, after):
    (folder / "b.txt").write_bytes(before)
    added = CAPTION.encode("utf-16-le").decode() if b"\0" in before else CAPTION
    for _ in range(2):
        assert caption(folder, "--format", "txt", "--append").status == 0
        assert (folder / "b.txt").read_bytes() == after.format(added).encode("latin-1")


def test_append_leaves_a_file_that_is_not_text(caption, folder):
    (folder / "b.txt").write_bytes(content := (folder / "b.png").read_bytes())
    assert "b.txt: not text" in caption(folder, "--append").err
    assert caption(folder, "--format", "txt", "--skip-existing").status == 0
    assert (folder / "b.txt").read_bytes() == content


@pytest.mark.parametrize("extension", [".caption", "caption"])
def test_a_text_sidecar_can_have_another_extension(caption, folder, extension):
    assert caption(folder, "--sidecar-extension", extension).status == 0
    assert (folder / "b.caption").read_text() == f"{CAPTION}\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *(
            (["--sidecar-extension", extension, "--overwrite"], "not for text files")
            for extension in (".PNG", "nef", "mov", "png.xmp")
        ),
        (["--sidecar-extension", "/../x"], "should be like .caption"),
        (["--sidecar-extension", "cap", "--format", "xmp"], "is for --format txt"),
        (["--refresh", "--format", "txt"], "--refresh is for --format xmp"),
        (["--embed", "--format", "csv"], "--embed is for --format xmp"),
        (["--refresh", "--overwrite"], "choose one"),
        (["--append", "--overwrite"], "choose one"),
        (["--append", "--skip-existing"], "choose one"),
        (["--format", "txt", "--keywords", 2], "Put {keywords} in a --template"),
    ],
)
def test_flags_that_do_not_fit_are_refused(caption, folder, flags, message):
    result = caption(folder, *flags)
    assert (result.status, os.listdir(folder)) == (2, ["b.png"])
    assert message in result.err


def test_python_writes_as_the_command_does(trained, folder):
    (folder / "bad.jpg").write_text("no")
    options = {"append": True, "sidecar_extension": ".caption", "template": "ohwx, {caption}"}
    captioner = capnet.Captioner.load(trained.folder)
    runs = [capnet.write_captions(folder, captioner, **options) for _ in range(2)]
    assert [(run.written, run.kept, run.skipped) for run in runs] == [(1, 0, 1), (0, 1, 1)]
    assert (folder / "b.caption").read_text() == f"ohwx, {CAPTION}\n"
    assert capnet.write_captions([folder], captioner, output=folder / "all.csv").written == 1
    with pytest.raises(capnet.CapnetError, match="should be one of text, jsonl"):
        capnet.write_captions(folder, captioner, format="xml")
