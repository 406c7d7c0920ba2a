import io
import random

import numpy as np
import pytest
import torch
from PIL import Image

import capnet
from tests.support import draw


@pytest.fixture
def captioner(trained):
    return capnet.Captioner.load(trained.folder)


@pytest.fixture
def photo(tmp_path):
    draw("red", "square", random.Random(5)).resize((900, 600)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def just_written(path):
    buffer = io.BytesIO()
    buffer.write(path.read_bytes())
    return buffer


FORMS = {
    "bytes": lambda path: path.read_bytes(),
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(path.read_bytes()),
    "buffer at its end": just_written,
    "array": pixels,
    "array, colours first": lambda path: pixels(path).transpose(2, 0, 1),
    "array of int64": lambda path: pixels(path).astype(np.int64),
    "array of 16 bits": lambda path: pixels(path).astype(np.uint16) * 257,
    "floats to 1": lambda path: pixels(path) / 255,
    "floats to 255": lambda path: pixels(path).astype(np.float32),
    "opaque RGBA": lambda path: np.dstack([pixels(path) / 255, np.ones((600, 900))]),
    "tensor": lambda path: torch.tensor(pixels(path)).permute(2, 0, 1),
    "tensor with a gradient": lambda path: torch.tensor(pixels(path) / 255, requires_grad=True),
    "batch of one": lambda path: torch.tensor(pixels(path)).permute(2, 0, 1)[None],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_photo_in_memory_gets_its_files_caption(captioner, photo, form):
    (expected,), (caption,) = captioner.caption(photo), captioner.caption(FORMS[form](photo))
    assert (caption.text, caption.image) == ("a red square on white", None)
    assert caption.logprob == expected.logprob


def test_a_large_turned_jpeg_is_decoded_as_its_file_is(captioner, photo, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(pixels(photo)).save(jpeg := tmp_path / "a.jpg", exif=exif)
    with open(jpeg, "rb") as file:
        captions = captioner.caption([jpeg, jpeg.read_bytes(), file])
    assert len({caption.logprob for caption in captions}) == 1


def test_nothing_from_memory_is_cached(captioner, photo, cache):
    before = {path: path.stat().st_size for path in cache.rglob("*")}
    assert len(list(captioner.stream([photo.read_bytes(), pixels(photo)]))) == 2
    assert {path: path.stat().st_size for path in cache.rglob("*")} == before


def test_a_buffer_that_is_reused_gives_each_frame(captioner):
    def frames():
        buffer = np.empty((64, 64, 4), np.uint8)
        for colour in ("red", "blue"):
            buffer[:] = draw(colour, "circle", random.Random(1)).convert("RGBA")
            yield buffer

    assert [caption.words[1] for caption in captioner.caption(frames())] == ["red", "blue"]


def test_batches_and_columns_of_paths_are_many_photos(captioner, photo):
    assert len(captioner.caption(np.stack([pixels(photo)] * 3))) == 3
    assert [c.image for c in captioner.caption(np.array([str(photo)] * 2))] == [str(photo)] * 2
    assert len(captioner.caption([pixels(photo)[..., 0], pixels(photo)[..., 0] > 99])) == 2


def test_the_other_methods_and_notebooks_take_them_too(captioner, photo):
    assert captioner.trace(photo.read_bytes())[1][0].text == "a red"
    assert captioner.choices(pixels(photo))[1][0] == "red"
    for given in (photo.read_bytes(), [pixels(photo)], pixels(photo)[None]):
        assert "data:image/jpeg" in captioner.caption(given)._repr_html_()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"", "<bytes>: the file is empty"),
        (b"hello", "<bytes>: not an image"),
        (io.StringIO("hello"), 'open it with "rb"'),
        (np.zeros((8, 9, 7)), r"<array>: the shape \(8, 9, 7\)"),
        (np.zeros((0, 9, 3)), "no pixels"),
        (np.array([["a"]]), "pixels are numbers"),
        ("https://example.invalid/a.jpg", "capnet fetches nothing"),
    ],
)
def test_a_bad_one_is_named_and_keeps_its_place(captioner, photo, given, message):
    with pytest.raises(capnet.PhotoError, match=message):
        captioner.caption(given)
    assert [bool(c) for c in captioner.caption([given, photo], errors="skip")] == [False, True]


def test_min_confidence_withholds_or_marks(captioner, photo):
    (plain,) = captioner.caption(photo)
    assert captioner.caption(photo, min_confidence=plain.confidence) == [plain]
    assert not plain.doubtful
    (withheld,) = captioner.caption(photo, min_confidence=1, n_best=2)
    assert [(c.text, c.doubtful) for c in (withheld, *withheld.alternatives)] == [("", True)] * 2
    (marked,) = captioner.stream(photo, min_confidence=1, doubtful="mark")
    assert (marked.text, marked.doubtful) == (plain.text, True)
    for options in ({"min_confidence": 2}, {"doubtful": "drop"}):
        with pytest.raises(capnet.CapnetError, match="but should be"):
            captioner.stream(photo, **options)
