"""The review page's routes. `test_page.py` drives the page itself."""

import json
import os
import shutil
import sys
import threading

import pytest

from capnet.photos.descriptions import PhotoDescription, read_description
from tests.exif import exiftool, needs_exiftool, xmp_tags
from tests.server.support import CIRCLE, SQUARE, cards, edit, uploads, wait_until
from tests.support import describe


def undo(client, card):
    return client.post(f"/review/photos/{card['id']}/undo")


def teach(client, name, *examples):
    return client.post("/review/names", json={"name": name, "photos": examples})


def test_looking_writes_nothing_and_edits_undo_one_by_one(serve, photos):
    client, photo, files = serve(photos), photos / "circle.png", sorted(os.listdir(photos))
    card = cards(client)["circle.png"]
    assert (card["text"], card["keywords"][0], card["reviewed"]) == (CIRCLE, "circle", False)
    assert sorted(os.listdir(photos)) == files
    card = edit(client, card, keywords=["circle", "Rex"], accept=False).json()["card"]
    tagged = PhotoDescription(
        text=CIRCLE, is_capnets=True, keywords=("circle", "Rex"), capnets_keywords=("circle",)
    )
    assert (read_description(photo), card["reviewed"]) == (tagged, False)
    card = edit(client, card, text="Rex's ball").json()["card"]
    assert read_description(photo) == PhotoDescription(text="Rex's ball", keywords=tagged.keywords)
    undo(client, card)
    assert read_description(photo) == tagged
    undo(client, card)
    assert sorted(os.listdir(photos)) == files
    assert "no edit to undo" in undo(client, card).json()["error"]


@needs_exiftool
def test_what_another_program_wrote_meanwhile_stays(serve, photos):
    client, sidecar = serve(photos), photos / "circle.png.xmp"
    seen = cards(client)["circle.png"]
    exiftool("-Rating=4", "-o", sidecar)
    seen = edit(client, seen, text="mine").json()["card"]
    assert (xmp_tags(sidecar)["Rating"], xmp_tags(sidecar)["Description"]) == (4, "mine")
    exiftool("-Description=theirs", "-overwrite_original", sidecar)
    theirs = sidecar.read_bytes()
    for reply in (edit(client, seen, text="mine again"), undo(client, seen)):
        assert (reply.status_code, reply.json()["card"]["text"]) == (409, "theirs")
    assert sidecar.read_bytes() == theirs


def test_text_sidecars_are_read_as_people_save_them(serve, photos):
    (photos / "square.txt").write_bytes("un carré\r\nbleu\r\n".encode("utf-16"))
    client = serve(photos, sidecar_format="txt")
    circle, square, _ = cards(client).values()
    assert (square["text"], square["reviewed"], circle["keywords"]) == ("un carré\nbleu", True, [])
    edit(client, circle)
    assert (photos / "circle.txt").read_text() == CIRCLE + "\n"
    undo(client, circle)
    assert not (photos / "circle.txt").exists()
    (photos / "square.txt").write_text("changed")
    assert edit(client, square).status_code == 409
    assert not list(photos.glob("*.xmp"))


def test_a_damaged_sidecar_or_a_deleted_photo_is_named_and_left(serve, photos):
    (photos / "circle.png.xmp").write_text("<x:xmpmeta")
    client = serve(photos)
    circle, square, _ = cards(client).values()
    assert circle["problem"].startswith("circle.png.xmp, line 1: not valid XML")
    assert edit(client, circle).json()["error"] == circle["problem"]
    assert (photos / "circle.png.xmp").read_text() == "<x:xmpmeta"
    (photos / "square.png").unlink()
    assert edit(client, square).json()["error"].endswith("the photo is no longer there")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_and_new_photos_are_taken_in_when_the_page_loads(serve, photos):
    client, name = serve(photos), os.fsdecode(b"new/caf\xe9 \n%2e#?.png")
    cards(client)
    (photos / "new").mkdir()
    (photos / "circle.png").rename(photos / name)
    shutil.copy(photos / "square.png", photos / "triangle.png")
    client.get("/")
    wait_until(lambda: name in cards(client))
    shown = cards(client)
    texts = {name: CIRCLE, "square.png": SQUARE, "triangle.png": SQUARE}
    assert {name: card["text"] for name, card in shown.items()} == texts
    assert edit(client, shown[name]).is_success
    assert read_description(photos / name).text == CIRCLE
    assert client.get("/search?query=a circle").json()[0]["image"] == name


def test_photos_on_screen_are_captioned_first(serve, photos, monkeypatch):
    for number in range(200):
        shutil.copy(photos / "square.png", photos / f"{number:03d}.png")
    order = []

    def note(collection, entry):
        order.append(entry.name)
        if len(order) == 1:
            asked.wait()

    asked = threading.Event()
    monkeypatch.setattr("capnet.server.review.collection.Collection._note_captioned", note)
    client = serve(photos)
    client.get(f"/review/cards?ids={client.get('/review/photos').json()[-1]}")
    asked.set()
    wait_until(lambda: "triangle.png" in order)
    assert order.index("triangle.png") <= 65


def test_a_taught_name_joins_those_of_the_command_line(serve, photos, tmp_path):
    (examples := tmp_path / "names" / "Boxy").mkdir(parents=True)
    shutil.copy(photos / "square.png", examples)
    client = serve(photos, loading={"names": [examples.parent]})
    circle = cards(client)["circle.png"]
    assert "no letter or digit" in teach(client, " ! ", circle).json()["error"]
    teach(client, "Rex", circle)
    assert teach(client, "rex", circle).json()["names"] == [{"name": "Rex", "examples": 1}]
    replies = client.post("/caption", files=uploads(photos / "circle.png", photos / "square.png"))
    assert [reply["caption"] for reply in replies.json()] == ["Rex on white", "Boxy on white"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "line 1: not valid JSON"),
        ('{"format": "capnet-taught-names", "version": 3}', "Upgrade capnet"),
        ('{"format": "capnet-taught-names", "version": 1, "names": {"a": 1}}', "a list of photos"),
    ],
)
def test_a_names_file_that_cannot_be_read_is_reported_and_kept(serve, photos, content, cause):
    (photos / ".capnet-names.json").write_text(content)
    client = serve(photos)
    assert cause in teach(client, "Rex", cards(client)["circle.png"]).json()["error"]
    assert cause in client.get("/review/status").json()["notices"][0]
    assert (photos / ".capnet-names.json").read_text() == content


def test_names_that_were_stored_by_path_are_kept_by_content_from_then_on(serve, photos):
    stored = {"format": "capnet-taught-names", "version": 1, "names": {"Rex": ["circle.png"]}}
    (photos / ".capnet-names.json").write_text(json.dumps(stored))
    serve(photos).stop()
    (photos / "circle.png").rename(photos / "ball.png")
    assert cards(serve(photos))["ball.png"]["text"] == "Rex on white"


def test_no_reply_tells_where_the_folder_lies(serve, photos):
    (photos / "bad.png").write_bytes((photos / "circle.png").read_bytes()[:99])
    (photos / ".capnet-names.json").write_text("{")
    client = serve(photos)
    bad, circle, square, _ = cards(client).values()
    (photos / "square.png").unlink()
    replies = [client.get(f"/review/photos/{card['id']}/large.jpg") for card in (bad, square)]
    replies += [teach(client, "Rex", circle), client.get("/review/status")]
    assert [reply.is_success for reply in replies] == [False, False, False, True]
    assert not any(str(photos.parent) in reply.text for reply in replies)


def test_a_model_without_names_is_reviewed_without_them(serve, photos, trained):
    describe(photos / "square.png", text="Grandma's tile")
    client = serve(photos, loading={"model": trained.folder})
    shown = cards(client)
    assert (shown["circle.png"]["text"], shown["circle.png"]["keywords"]) == (CIRCLE, [])
    assert client.get("/review/status").json()["canTeach"] is False
    assert client.get("/review/photos?query=grandma").json()[0] == shown["square.png"]["id"]
