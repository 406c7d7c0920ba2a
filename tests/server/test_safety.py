import json
import os
import shutil
import socket

import pytest

from tests.server.support import cards, edit, in_base64
from tests.support import describe

PATHS = ("/", "/health", "/docs", "/api/tags", "/v1/models", "/review/status", "/search?query=a")


@pytest.fixture
def outside(tmp_path, photos):
    (folder := tmp_path / "outside").mkdir()
    shutil.copy(photos / "circle.png", folder / "private.png")
    describe(folder / "private.png", text="a private square")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_another_address_needs_a_token(cli, monkeypatch):
    def refuse(address, family):
        raise OSError(f"the test keeps {address[0]} closed")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.delenv("CAPNET_TOKEN", raising=False)
    for host in ("0.0.0.0", "::", "", "photos.invalid"):
        result = cli("serve", "--host", host)
        assert (result.status, "needs a token. Add --token" in result.err) == (2, True)
    assert "keeps 127.0.0.1 closed" in cli("serve").err
    monkeypatch.setenv("CAPNET_TOKEN", "secret")
    assert "keeps 0.0.0.0 closed" in cli("serve", "--host", "0.0.0.0").err


def test_a_token_guards_every_path(serve, photos):
    client = serve(photos, token="secret")
    for path in PATHS:
        for wrong in ("", "Bearer secre", "Bearer secret2", "secret", "Basic !", b"Bearer \xe9"):
            assert client.get(path, headers={"Authorization": wrong}).status_code == 401
        assert client.get(path, auth=("secret", "")).status_code == 401
        assert client.get(path, auth=("anyone", "secret")).status_code == 200
    by_name = {"Authorization": "Bearer secret", "Host": "nas.invalid:8000"}
    assert client.get("/health", headers=by_name).status_code == 200
    foreign = by_name | {"Origin": "http://other.invalid"}
    assert client.get("/health", headers=foreign).status_code == 403


def test_no_other_web_page_can_reach_it(serve, photos):
    client = serve(photos)
    for headers in [
        {"Host": "other.invalid"},
        {"Host": "127.0.0.1.other.invalid"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        assert {client.get(path, headers=headers).status_code for path in PATHS} == {403}
        assert client.post("/caption", headers=headers).status_code == 403
    for headers in [{"Origin": client.url}, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}]:
        assert client.get("/health", headers=headers).status_code == 200
    from_a_site = {"Sec-Fetch-Site": "cross-site"}
    assert client.get("/review/status", headers=from_a_site).status_code == 403
    page = client.get("/", headers=from_a_site)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert page.status_code == 200


def test_an_address_in_a_request_is_never_fetched(serve, photos):
    client = serve()
    with socket.create_server(("127.0.0.1", 0)) as bait:
        web = f"http://127.0.0.1:{bait.getsockname()[1]}/a.png"
        for address in (web, (photos / "circle.png").as_uri()):
            message = {"content": [{"image_url": {"url": address}}]}
            for path, body in [
                ("/api/generate", {"images": [address]}),
                ("/api/chat", {"messages": [{"images": [address]}]}),
                ("/v1/chat/completions", {"messages": [message]}),
                ("/v1/responses", {"input": [{"content": [{"image_url": address}]}]}),
            ]:
                reply = client.post(path, json=body)
                assert (reply.status_code, "capnet fetches nothing" in reply.text) == (400, True)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    by_path = str(photos / "circle.png")
    assert client.post("/api/generate", json={"images": [by_path]}).status_code == 400
    assert client.post("/caption", data={"photos": by_path}).status_code == 400
    by_content = {"images": [in_base64(photos / "circle.png")]}
    assert client.post("/api/generate", json=by_content).status_code == 200


def test_no_path_leads_out_of_the_folder(serve, photos, outside):
    client = serve(photos)
    for path in [
        "/review/photos/..%2Foutside%2Fprivate.png/large.jpg",
        "/review/photos/%2E%2E/large.jpg",
        "/review/assets/..%2Fnames.tsv",
        "/review/assets/%2E%2E/names.tsv",
        "/docs/assets/%2E%2E/core.py",
        "/circle.png",
    ]:
        assert client.get(path).status_code == 404
    taught = client.post(
        "/review/names",
        json={"name": "X", "photos": [{"id": "../outside/private.png", "content": ""}]},
    )
    assert taught.status_code == 404


def test_links_out_of_the_folder_are_neither_read_nor_written(serve, photos, outside):
    (photos / "link.png").symlink_to(outside / "private.png")
    (photos / "linked").symlink_to(outside)
    (photos / "inside.png").symlink_to(photos / "triangle.png")
    (photos / "circle.xmp").symlink_to(outside / "private.png.xmp")
    (photos / ".capnet-names.json").symlink_to(outside / "names.json")
    client, before = serve(photos), contents(outside)
    shown = cards(client)
    for name in ("link.png", "linked", "circle.png"):
        assert shown[name]["problem"].endswith("a link that leads out of the folder")
        assert edit(client, shown[name], text="mine").status_code == 400
    assert "private" not in json.dumps(shown)
    assert client.get(f"/review/photos/{shown['link.png']['id']}/small.jpg").status_code == 400
    found = {hit["image"] for hit in client.get("/search?query=a private square").json()}
    assert found == {"inside.png", "square.png", "triangle.png"}
    lesson = {"name": "Rex", "photos": [shown["square.png"]]}
    assert "leads out" in client.post("/review/names", json=lesson).json()["error"]

    (photos / "square.png.xmp").symlink_to(outside / "new.xmp")  # made after the folder was listed
    assert "leads out" in edit(client, shown["square.png"]).json()["error"]
    os.replace(photos / "link.png", photos / "triangle.png")
    assert client.get(f"/review/photos/{shown['triangle.png']['id']}/large.jpg").status_code == 400
    assert contents(outside) == before


def test_a_names_file_cannot_point_out_of_the_folder(serve, photos, outside):
    paths = ["../outside/private.png", str(outside / "private.png")]
    stored = {"format": "capnet-taught-names", "version": 1, "names": {"Rex": paths}}
    (photos / ".capnet-names.json").write_text(json.dumps(stored))
    client = serve(photos)
    assert "Rex" not in cards(client)["circle.png"]["text"]
    assert client.get("/review/status").json()["names"] == [{"name": "Rex", "examples": 0}]
