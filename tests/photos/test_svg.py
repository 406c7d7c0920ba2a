import base64
import io
import socket
import sys

import pytest
from PIL import Image

from capnet import PhotoError, load_photo

RED, WHITE = (255, 0, 0), (255, 255, 255)
HALF = '<rect width="10" height="10" fill="red"/>'
NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'


def svg(content, attributes=NAMESPACES):
    return f'<svg {attributes} viewBox="0 0 20 10">{content}</svg>'


def image(address, attribute="href"):
    return f'<image width="10" height="10" {attribute}="{address}"/>'


def embedded(kind, content):
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@pytest.fixture
def draw(tmp_path):
    def halves(text, encoding="utf-8"):
        (tmp_path / "a.svg").write_text(text, encoding)
        picture = load_photo(tmp_path / "a.svg")
        assert picture.size == (1024, 512)
        return picture.getpixel((256, 256)), picture.getpixel((768, 256))

    return halves


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (svg(HALF), "utf-8"),
        (svg(HALF), "utf-8-sig"),
        (svg(HALF), "utf-16"),
        (f'\n<?xml version="1.0" encoding="iso-8859-1"?><!-- é -->{svg(HALF)}', "latin-1"),
        (svg(HALF, attributes=""), "utf-8"),
        (svg(HALF, attributes='width="2000000" height="1000000"'), "utf-8"),
        (
            '<!DOCTYPE svg [<!ENTITY ns "http://www.w3.org/2000/svg">]>'
            + svg(HALF, 'xmlns="&ns;"'),
            "utf-8",
        ),
        (svg(f'<defs><g id="a">{HALF}</g></defs><use xlink:href="#a"/>'), "utf-8"),
    ],
    ids=["plain", "bom", "utf-16", "latin-1", "no-namespace", "huge", "illustrator", "use"],
)
def test_it_is_drawn_on_white(draw, text, encoding):
    assert draw(text, encoding) == (RED, WHITE)


def test_a_white_drawing_is_drawn_on_dark(draw):
    assert draw(svg(HALF.replace("red", "white"))) == (WHITE, (32, 32, 32))


def test_an_embedded_picture_is_drawn(draw):
    Image.new("RGB", (4, 4), RED).save(png := io.BytesIO(), "PNG")
    assert draw(svg(image(embedded("png", png.getvalue())))) == (RED, WHITE)


def test_no_other_file_is_read(draw, tmp_path):
    Image.new("RGB", (4, 4), RED).save(other := tmp_path / "other.png")
    inner = embedded("svg+xml", svg(image(other)).encode())
    through_filter = f'<filter id="f"><feImage href="{other}"/></filter>'
    through_filter += '<rect width="10" height="10" filter="url(#f)"/>'
    for content in (image(other), image(other, "xlink:href"), image(inner), through_filter):
        assert draw(svg(content)) == (WHITE, WHITE)
    (tmp_path / "half.xml").write_text(HALF)
    with pytest.raises(PhotoError, match="not a valid SVG"):
        draw(f'<!DOCTYPE svg [<!ENTITY a SYSTEM "{tmp_path / "half.xml"}">]>' + svg("&a;"))


def test_nothing_is_fetched(draw):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        content = f"<style>@import url({address});</style>{image(address)}"
        assert draw(f'<!DOCTYPE svg SYSTEM "{address}">{svg(content)}') == (WHITE, WHITE)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (svg("\n<g>"), "not a valid SVG: .*line 2"),
        ('<svg width="0" height="0"/>', "invalid size"),
        (svg(" " * 20_000_000), "over the limit of 20 MB"),
        (
            svg("".join(f'<use id="a{i + 1}" href="#a{i}"/>' for i in reversed(range(600)))),
            "cannot be drawn",
        ),
    ],
    ids=["broken", "no-size", "large", "deep"],
)
def test_a_bad_one_is_named_with_the_cause(draw, text, cause):
    with pytest.raises(PhotoError, match=rf"a\.svg: .*{cause}"):
        draw(text)


def test_one_that_takes_too_long_is_given_up(draw, monkeypatch):
    monkeypatch.setattr("capnet.photos.svg._MAX_SECONDS", 0.001)
    with pytest.raises(PhotoError, match=r"over the limit of 0\.001 seconds"):
        draw(svg(HALF))


def test_without_the_extra_it_says_what_to_install(draw, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(PhotoError, match=r"pip install .*\[svg\]"):
        draw(svg(HALF))
