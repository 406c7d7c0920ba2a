import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from capnet.request import Request
from capnet.runtime.workers import workers
from capnet.server import access, service
from tests.server.support import (
    CIRCLE,
    SQUARE,
    begin_request,
    cards,
    in_base64,
    uploads,
    wait_until,
)
from tests.support import ROOT


def queued(client):
    return client.get("/health").json()["queued"]


def test_caption_gives_the_command_lines_jsonl(serve, photos, open_run, cli, monkeypatch):
    monkeypatch.chdir(photos)
    client, circle = serve(), photos / "circle.png"
    options = {"n_best": 3, "keywords": 2, "ban": ["square", "squares"], "sentence_case": True}
    options |= {"min_confidence": 1, "doubtful": "mark"}
    flags = "--n-best 3 --keywords 2 --ban square --ban squares --sentence-case --min-confidence 1"
    for given, typed in [({}, ""), (options, flags + " --doubtful mark")]:
        line = cli("caption", circle.name, "--model", open_run, "--format=jsonl", *typed.split())
        for way in ("params", "data"):
            reply = client.post("/caption", files=uploads(circle), **{way: given})
            assert reply.json() == [json.loads(line.out)]
    assert reply.json()[0]["alternatives"]


def test_the_servers_options_hold_unless_a_request_gives_its_own(serve, photos):
    client, files = serve(sentence_case=True, doubt=1), uploads(photos / "circle.png")
    for options, caption in [
        ({}, ""),
        ({"min_confidence": 0}, "A blue circle on white."),
        ({"doubtful": "mark", "sentence_case": False}, CIRCLE),
    ]:
        assert client.post("/caption", files=files, data=options).json()[0]["caption"] == caption


def test_a_bad_photo_keeps_its_place_and_no_upload_is_kept(serve, photos, cache, monkeypatch):
    client = serve()
    monkeypatch.setattr("tempfile.TemporaryFile", None)  # where a large upload would be spooled
    before = {path: path.stat().st_size for path in cache.rglob("*")}
    bad = [("photos", ("<script>é.jpg", b"x" * 2_000_000))]
    files = uploads(photos / "circle.png") + bad + uploads(photos / "square.png")
    circle, broken, square = client.post("/caption", files=files).json()
    assert (circle["caption"], square["caption"]) == (CIRCLE, SQUARE)
    cause = "not an image in a format that capnet reads"
    assert broken == {"image": "<script>é.jpg", "error": cause}
    alone = client.post("/caption", files=bad)
    assert (alone.status_code, alone.json()) == (400, {"error": f"<script>é.jpg: {cause}"})
    assert {path: path.stat().st_size for path in cache.rglob("*")} == before


def test_bad_requests_are_refused_with_the_cause(serve, photos):
    client, files = serve(), uploads(photos / "circle.png")
    for options, cause in [
        ({"beam": "wide"}, "`beam`: Input should be a valid integer"),
        ({"beam": 5000}, "the limit on beam width is 1,000"),
        ({"bean": 3}, "`bean` is not an option"),
        ({"must": "zebra"}, "does not know 'zebra'"),
        ({"min_confidence": 2}, "`min_confidence`: Input should be less than or equal to 1"),
        ({"temperature": "nan"}, "finite"),
    ]:
        for way in ("params", "data"):
            reply = client.post("/caption", files=files, **{way: options})
            assert (reply.status_code, cause in reply.json()["error"]) == (400, True), reply.text
    assert client.post("/caption").json() == {"error": "`photos`: Field required"}
    assert "needs a folder" in client.get("/search?query=dog").json()["error"]
    assert "Drop or paste" in client.get("/").text


def test_search_gives_the_command_lines_hits(serve, photos, open_run, cli):
    client = serve(photos)
    cards(client)
    hits = client.get("/search", params={"query": "a blue square", "top": 2}).json()
    lines = cli("search", photos, "a blue square", "--top=2", "--format=jsonl", "--model", open_run)
    expected = [json.loads(line) for line in lines.out.splitlines()]
    assert [hit | {"image": str(photos / hit["image"])} for hit in hits] == expected
    assert hits[0]["image"] == "square.png"
    assert client.get("/search?query=").json() == {"error": "the query has no words"}


def test_requests_that_arrive_together_are_decoded_together(serve, photos, gate, monkeypatch):
    client, searches, decode = serve(), [], Request.captions

    def counted(request, features):
        searches.append(len(features))
        return decode(request, features)

    def caption(number):
        files = uploads(photos / ("circle.png", "square.png")[number % 2])
        return client.post("/caption?beam=2", files=files).json()[0]["caption"]

    caption(0)
    monkeypatch.setattr(Request, "captions", counted)
    gate.clear()
    with ThreadPoolExecutor(12) as pool:
        captions = pool.map(caption, range(12))
        wait_until(lambda: queued(client) == 12)
        gate.set()
        assert list(captions) == [CIRCLE, SQUARE] * 6
    assert sum(searches) == 12
    assert max(searches) >= 6


def test_a_fault_in_one_batch_fails_only_its_requests(serve, photos, monkeypatch):
    client, files = serve(), uploads(photos / "circle.png")
    for step in ("features.photos.Extractor.each", "request.Request.captions"):
        with monkeypatch.context() as patch:
            patch.setattr(f"capnet.{step}", None)
            reply = client.post("/caption", files=files, headers={"Connection": "close"})
        assert (reply.status_code, "a fault in capnet" in reply.json()["error"]) == (500, True)
        assert client.post("/caption", files=files).json()[0]["caption"] == CIRCLE


def test_a_full_queue_answers_429_and_a_hang_up_frees_its_place(serve, photos, gate, monkeypatch):
    client, circle = serve(), photos / "circle.png"
    assert client.post("/caption", files=uploads(circle) * 257).status_code == 413
    many = 33 * (workers().threads + 1)  # more than the encoding threads can take at once
    monkeypatch.setattr(service, "MOST_QUEUED", many + 2)
    gate.clear()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(client.post, "/caption", files=uploads(circle) * many)
        wait_until(lambda: queued(client) == many)
        body = json.dumps({"images": [in_base64(circle)] * 2}).encode()
        with begin_request(client.url, "/api/generate", len(body), body):
            wait_until(lambda: queued(client) == many + 2)
            refused = client.post("/caption", files=uploads(circle))
        wait_until(lambda: queued(client) == many)
        gate.set()
        assert running.result().status_code == 200
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert "queue of photos is full" in refused.json()["error"]
    assert all(future.cancelled() for future in gate.submitted[-2:])


def test_a_large_upload_is_refused_before_it_is_read(serve, monkeypatch):
    client = serve()
    with begin_request(client.url, "/caption", 100_000_001) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    monkeypatch.setattr(access, "MAX_BYTES", 2_000_000)
    for body in (b" " * 9_000_000, iter([b" " * 1_000_000] * 9)):  # the second has no length
        reply = client.post("/api/generate", content=body)
        assert reply.json() == {"error": "the request is over the limit of 2 MB"}
        assert reply.status_code == 413


def test_uploads_are_limited_together_and_may_not_stall(serve, monkeypatch):
    monkeypatch.setattr(access, "MOST_HELD_BYTES", 1000)
    client, body = serve(), b"{}".ljust(600)
    with begin_request(client.url, "/api/generate", 700, body):
        wait_until(lambda: client.post("/api/generate", content=body).status_code == 429)
    wait_until(lambda: client.post("/api/generate", content=body).status_code == 200)
    monkeypatch.setattr(access, "STALL_SECONDS", 0.05)
    with begin_request(client.url, "/api/generate", 700, body) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 408")


def test_what_keeps_the_server_from_starting_is_named(cli, open_run, tmp_path, monkeypatch):
    def error(*arguments):
        result = cli("serve", "--model", open_run, "--port=0", *arguments)
        assert result.status == 2
        return result.err

    assert "no such folder" in error(tmp_path / "absent")
    assert "does not know 'zebra'" in error("--must", "zebra")
    assert "--token should be letters" in error("--token", "")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use. Try another --port" in error("--port", taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install "capnet[serve]"' in error()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to send")
def test_sigterm_finishes_what_is_under_way(open_run, photos):
    command = [sys.executable, "-m", "tests.support", "serve", photos, "--model", open_run]
    body = json.dumps({"images": [in_base64(photos / "circle.png")], "stream": False}).encode()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def is_listening():
        try:
            return httpx.get(f"{url}/health", trust_env=False, timeout=120).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*command, "--port=0"], cwd=ROOT, **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with begin_request(url, "/api/generate", len(body), body[:50]) as connection:
                assert is_listening()
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: not is_listening())
                connection.sendall(body[50:])
                assert CIRCLE.encode() in connection.makefile("rb").read()
            assert process.wait(120) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
