"""Many clients at once, and generated requests."""

import json
import random
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.server.support import CIRCLE, begin_request, cards, in_base64, wait_until

pytestmark = pytest.mark.slow


def test_each_of_200_clients_gets_a_result_or_a_clear_refusal(serve, photos, capfd):
    server, photo = serve(), (photos / "circle.png").read_bytes()
    generate = json.dumps({"images": [in_base64(photos / "circle.png")]}).encode()
    large, huge = bytes(60_000_000), bytes(101_000_000)
    start, is_over = threading.Barrier(200), threading.Event()
    sent = {
        "good": [photo] * 4,
        "broken": [random.Random(0).randbytes(50_000)],
        "cut": [photo[:200]],
        "large": [large],
        "huge": [huge],
    }
    kinds = ["good"] * 110 + ["broken", "cut", "hangs up", "hangs up early"] * 17
    kinds += ["large", "huge"] * 11

    def client(kind):
        with httpx.Client(timeout=400, trust_env=False, verify=False) as http:
            start.wait()
            if kind not in sent:
                body = generate if kind == "hangs up" else generate[:100]
                begin_request(server.url, "/api/generate", len(generate), body).close()
                return kind, None
            files = [("photos", ("a.png", content)) for content in sent[kind]]
            reply = http.post(f"{server.url}/caption", files=files)
        if reply.is_success:
            assert [result["caption"] for result in reply.json()] == [CIRCLE] * 4
        else:
            assert len(reply.json()["error"].split()) > 4
        return kind, reply.status_code

    def watch():
        waits = []
        while not is_over.wait(0.02):
            reply = server.get("/health")
            assert reply.json()["status"] == "ok"
            waits.append(reply.elapsed.total_seconds())
        return waits

    with ThreadPoolExecutor(201) as pool:
        health = pool.submit(watch)
        try:
            outcomes = Counter(pool.map(client, kinds))
        finally:
            is_over.set()
    allowed = {"good": (200, 429), "huge": (413,), "hangs up": (None,), "hangs up early": (None,)}
    assert all(status in allowed.get(kind, (400, 429)) for kind, status in outcomes)
    assert outcomes["good", 200] > 0
    wait_until(lambda: server.get("/health").json()["queued"] == 0)
    assert "Traceback" not in capfd.readouterr().err
    waits = health.result()
    print(outcomes, f"/health: {len(waits)} answers, the slowest in {max(waits):.2f} s")


def test_schemathesis_finds_no_server_error(serve, photos, tmp_path):
    """Hooks put a real photo into half of the requests, so that they reach the captioner."""
    server = serve(photos)
    cards(server)
    (tmp_path / "hooks.py").write_text(HOOKS.format(photo=in_base64(photos / "circle.png")))
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-c", "import hooks, schemathesis.cli as c; c.schemathesis()", "run"]
    command += [f"{server.url}/openapi.json", "--checks", checks, "--seed=1", "--max-examples=100"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(run.stdout[-1500:])
    assert run.returncode == 0, run.stdout + run.stderr


HOOKS = """
import base64, itertools, schemathesis

PHOTO, turns = "{photo}", itertools.cycle([True, False])
MESSAGE = {{"images": [PHOTO], "content": [{{"image_url": "data:," + PHOTO}}]}}

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and next(turns):
        if case.path == "/caption":
            case.body = {{"photos": [base64.b64decode(PHOTO)]}}
        else:
            case.body |= {{"images": [PHOTO], "messages": [MESSAGE], "input": [MESSAGE]}}
"""
