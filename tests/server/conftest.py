import random
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from capnet.captions import DoubtPolicy
from capnet.server.batcher import Batcher
from capnet.server.run import address, listen, open_server
from tests import support
from tests.server.support import SHAPES, wait_until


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
    """While it is closed, batches wait. `sizes` has the size of each that got there."""

    class Gate(threading.Event):
        def __init__(self):
            super().__init__()
            self.sizes = []

        def close(self):
            self.sizes.clear()
            self.clear()

        def wait_for_batches(self, count):
            wait_until(lambda: len(self.sizes) >= count)

    def run(batcher, jobs):
        gate.sizes.append(len(jobs))
        gate.wait()
        original(batcher, jobs)

    gate, original = Gate(), Batcher._run
    gate.set()
    monkeypatch.setattr(Batcher, "_run", run)
    yield gate
    gate.set()
