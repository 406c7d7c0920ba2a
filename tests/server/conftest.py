import random
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from capnet.captions import DoubtPolicy
from capnet.server.batcher import Batcher
from capnet.server.run import address, listen, open_server
from tests import support
from tests.server.support import SHAPES


@pytest.fixture
def photos(tmp_path):
    """The drawings that the tiny text tower takes each name to mean."""
    (folder := tmp_path / "photos").mkdir()
    for shape, prompt in SHAPES.items():
        drawing = support.draw("blue", shape, random.Random(f"a photo of {prompt}"))
        drawing.save(folder / f"{shape}.png")
    return folder


@pytest.fixture
def serve(open_run):
    """Starts a server on a free loopback port, and gives a client of it that has `url`."""

    @contextmanager
    def running(folder=None, token=None, sidecar_format="xmp", doubt=None, loading=(), **options):
        with (
            listen("127.0.0.1", 0, token) as listener,
            open_server(
                folder,
                sidecar_format=sidecar_format,
                token=token,
                loading={"model": open_run, "device": "cpu"} | dict(loading),
                options=options,
                doubt=DoubtPolicy(doubt),
            ) as server,
        ):
            url = address(listener)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with httpx.Client(
                    base_url=url, timeout=120, trust_env=False, verify=False
                ) as client:
                    client.url = url
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    with ExitStack() as stack:

        def start(*arguments, **options):
            own = stack.enter_context(ExitStack())
            client = own.enter_context(running(*arguments, **options))
            client.stop = own.close
            return client

        yield start


@pytest.fixture
def gate(serve, monkeypatch):
    """While it is cleared, no photo gets encoded. `submitted` has every photo's future."""

    def submit(batcher, photos, request):
        futures = original_submit(batcher, photos, request)
        gate.submitted += futures
        return futures

    def encode(batcher, jobs):
        gate.wait()
        return original_encode(batcher, jobs)

    gate, original_submit, original_encode = threading.Event(), Batcher.submit, Batcher._encode
    gate.submitted = []
    gate.set()
    monkeypatch.setattr(Batcher, "submit", submit)
    monkeypatch.setattr(Batcher, "_encode", encode)
    yield gate
    gate.set()
