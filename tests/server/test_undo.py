"""Random runs of edits on the review page's routes."""

import os
import random
import shutil

import pytest

from capnet.photos.descriptions import read_description
from tests.outputs.test_harm import described, packet
from tests.outputs.test_library import contents
from tests.server.support import cards, edit
from tests.support import describe, draw

ODD_XMP = packet(
    described("mine").replace("</rdf:Alt>", '<rdf:li xml:lang="en-GB">me own</rdf:li></rdf:Alt>')
    + '<tiff:ImageDescription xmlns:tiff="http://ns.adobe.com/tiff/1.0/">other</tiff:ImageDescription>'
    + "<dc:subject><rdf:Seq><rdf:li>a</rdf:li><rdf:li>b</rdf:li><rdf:li>c</rdf:li>"
    + "</rdf:Seq></dc:subject>\r\n"
)


def random_edit(client, card, rng, text):
    keywords = card["keywords"]
    changes = rng.choice(
        [
            {},
            {"text": text},
            {"text": ""},
            {"accept": False, "keywords": [*keywords, f"k{rng.random():.3f}"]},
            {"accept": False, "keywords": keywords[1:]},
        ]
    )
    return edit(client, card, **changes)


@pytest.mark.parametrize("kind", ["xmp", "txt"])
def test_edits_undone_to_the_start_leave_the_folders_bytes(serve, photos, kind):
    shutil.copy(photos / "circle.png", photos / "circle.jpg")
    (photos / "square.xmp").write_bytes(ODD_XMP)
    (photos / "circle.xmp").write_bytes(ODD_XMP.decode().encode("utf-16"))
    (photos / "square.txt").write_bytes(b"caf\xe9\r\nau lait\r\n")
    client, before = serve(photos, sidecar_format=kind), contents(photos)
    for seed in range(8):
        rng, states = random.Random(seed), [before]
        for number in range(12):
            card = rng.choice(list(cards(client).values()))
            assert random_edit(client, card, rng, f"text {number}").is_success
            states += [contents(photos)] * (contents(photos) != states[-1])
        assert len(states) > 3
        for state in reversed(states[:-1]):
            assert client.post("/review/undo").is_success
            assert contents(photos) == state
        assert not client.get("/review/status").json()["canUndo"]


@pytest.mark.parametrize("kind", ["xmp", "txt"])
@pytest.mark.parametrize("seed", range(3))
def test_renames_and_other_programs_misplace_and_lose_nothing(serve, tmp_path, kind, seed):
    """A caption names its picture's content. Whoever renames a photo takes its sidecar along."""
    rng, names = random.Random(seed), [f"{number}.png" for number in range(4)]
    for name in names:
        draw("blue", "circle", rng).save(tmp_path / name)
    client, theirs, saved = serve(tmp_path, sidecar_format=kind), {}, 0
    shown, picture = cards(client), {name: name for name in names}
    seen = dict(picture)

    def sidecar(name):
        return tmp_path / (f"{name}.xmp" if kind == "xmp" else name.replace("png", "txt"))

    def text_of(name):
        if kind == "xmp":
            return read_description(tmp_path / name).text
        return sidecar(name).read_text().strip() if sidecar(name).exists() else ""

    for number in range(60):
        name, other = rng.sample(names, 2)
        action = rng.choice(["edit", "edit", "edit", "undo", "swap", "other", "look"])
        if action == "edit":
            reply = random_edit(client, shown[name], rng, f"of {seen[name]}")
            assert reply.status_code in (200, 409)
            if reply.is_success:
                assert seen[name] == picture[name]
                if theirs.get(picture[name]) == shown[name]["text"]:
                    del theirs[picture[name]]  # the person saw it
                shown[name], saved = reply.json()["card"], saved + 1
        elif action == "undo":
            client.post("/review/undo")
        elif action == "swap":
            for a, b in ((tmp_path / name, tmp_path / other), (sidecar(name), sidecar(other))):
                for source, target in ((a, tmp_path / ".spare"), (b, a), (tmp_path / ".spare", b)):
                    if source.exists():
                        os.rename(source, target)
            picture[name], picture[other] = picture[other], picture[name]
        elif action == "other":
            text = theirs[picture[name]] = f"theirs {number} of {picture[name]}"
            describe(tmp_path / name, text=text) if kind == "xmp" else sidecar(name).write_text(
                text
            )
        else:
            shown, seen = cards(client), dict(picture)
        for name in names:
            assert ".png" not in text_of(name) or text_of(name).endswith(picture[name])
            assert theirs.get(picture[name]) in (None, text_of(name))
    assert saved > 5
