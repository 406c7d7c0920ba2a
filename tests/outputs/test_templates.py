import pytest

import capnet
from capnet.photos.descriptions import read_description
from tests.outputs.test_round_trips import read
from tests.support import CAPTION

TEMPLATE = "OHWX  d\u00f6g <b> {red|blue} {0} \\1 %s, {caption}; {keywords}"
FILLED = f"OHWX  d\u00f6g <b> {{red|blue}} {{0}} \\1 %s, {CAPTION}; square, blue"


@pytest.mark.parametrize("kind", ["text", "jsonl", "csv", "coco", "html", "txt", "xmp"])
def test_a_template_is_literal_text_in_every_format(caption, folder, keywords, kind):
    output = [] if kind in ("txt", "xmp") else ["--output", folder / "out"]
    flags = "--template", TEMPLATE, "--keywords", 2, "--format", kind
    assert caption(folder, *flags, *output).status == 0
    if kind == "txt":
        assert (folder / "b.txt").read_text("utf-8") == f"{FILLED}\n"
    elif kind == "xmp":
        assert read_description(folder / "b.png").text == FILLED
    elif kind == "html":
        assert read(kind, folder / "out")[0][1] == FILLED
    else:
        escaped = FILLED.replace("\\", "\\\\") if kind in ("jsonl", "coco") else FILLED
        assert escaped in (folder / "out").read_text("utf-8")


def test_a_template_brings_its_own_keywords_and_only_its_caption_is_a_sentence(
    trained, folder, keywords
):
    keywords[:] = ["{caption}", *"abcde"]
    (result,) = capnet.Captioner.load(trained.folder).caption(
        folder / "b.png", template="ohwx {keywords}: {caption}", sentence_case=True, n_best=2
    )
    assert result.text == "ohwx {caption}, a, b, c, d: A blue square on white."
    assert result.alternatives[0].text.startswith("ohwx {caption}, a")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("ohwx {captoin}", "should hold {caption}"),
        ("a\n{caption}", "one line"),
        ("{keywords}", "open_vocabulary"),
    ],
)
def test_a_template_that_cannot_be_filled_is_refused(caption, folder, template, message):
    result = caption(folder, "--template", template)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
