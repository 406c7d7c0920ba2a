import shutil
import time

import psutil
import pytest
from playwright.sync_api import expect

from tests.server.support import wait_until
from tests.server.test_page import browser, visit  # noqa: F401

# ruff: noqa: F811


@pytest.mark.slow
def test_20000_photos_show_at_once_and_then_cost_nearly_nothing(serve, visit, photos):
    for number in range(100):
        (folder := photos / f"day {number}").mkdir()
        for copy in range(200):
            shutil.copy(photos / "circle.png", folder / f"{copy}.png")
    client = serve(photos)
    began = time.perf_counter()
    page = visit(client)
    expect(page.locator(".card .loaded").first).to_be_visible()
    first_cards = time.perf_counter() - began
    wait_until(lambda: client.get("/review/status").json()["pending"] == 0, 900)
    page.wait_for_timeout(5000)
    (process := psutil.Process()).cpu_percent()  # the server's threads are in this one
    page.wait_for_timeout(15_000)
    idle = process.cpu_percent()
    print(f"first cards after {first_cards:.2f} s; idle at {idle:.1f}% of a core")
    assert first_cards < 2
    assert idle < 2
