"""The figures in docs/serve.md: throughput, latency, and the review page on a large folder.

python -m benchmarks.serve PHOTOS [--count N] [--only PART ...]

It reads memory from /proc, so it needs Linux. The page needs Chromium.
"""

from __future__ import annotations

import http.client
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.timing import hardware, report
from capnet.features.photos import open_encoder
from capnet.model.folder import load_model
from capnet.runtime.devices import pick_device

_CAPNET = [sys.executable, "-m", "capnet"]
_CLIENTS = 8
_ON_SCREEN = """(part) => {
    const cards = [...document.querySelectorAll(".card")].filter((card) => {
        const box = card.getBoundingClientRect();
        return box.bottom > 0 && box.top < innerHeight;
    });
    return cards.length > 0 && cards.every((card) => card.matches(part));
}"""
_SCROLL = """async ([frames, pixels]) => {
    const times = [];
    while (times.length < frames) {
        times.push(await new Promise(requestAnimationFrame));
        scrollBy(0, pixels);
    }
    return times;
}"""


def main() -> None:
    parts = {"throughput": throughput, "latency": latency, "page": page}
    parser = ArgumentParser("python -m benchmarks.serve", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--count", type=int, default=1000, help="how many of them to use")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    print(hardware(), flush=True)
    for name in arguments.only:
        parts[name](sorted(arguments.photos.rglob("*.jpg"))[: arguments.count])


def throughput(photos: list[Path]) -> None:
    """The command line's start-up is not counted against it, and neither side caches."""
    start_up, _ = _command_line(photos[:1])
    seconds, expected = _command_line(photos)
    direct = (len(photos) - 1) / (seconds - start_up)
    replies, memory = [], []
    with _server() as (url, process), ThreadPoolExecutor(_CLIENTS) as clients:
        began = time.perf_counter()
        for reply in clients.map(lambda photo: _caption(url, photo), photos):
            replies.append(reply)
            if len(replies) % (len(photos) // 5) == 0:
                memory.append(_megabytes(process))
        served = len(photos) / (time.perf_counter() - began)
    times, captions = zip(*replies, strict=True)
    same = sum(ours == theirs for ours, theirs in zip(captions, expected, strict=True))
    detail = f"{served:.1f} against {direct:.1f} photos a second; {same} captions are the same"
    report("Throughput, eight clients / command line", served / direct, detail)
    _report_times("A request among eight", times)
    report("Memory, at the end / after a fifth", memory[-1] / memory[0], f"{memory} MB")


def latency(photos: list[Path]) -> None:
    encoder, encoding, requests = open_encoder(load_model(), pick_device()), [], []
    with _server() as (url, _):
        for photo in photos[:61]:
            requests.append(_caption(url, photo)[0])
            pixels, began = encoder.pixels(photo), time.perf_counter()
            encoder.encode([pixels])
            encoding.append(time.perf_counter() - began)
    _report_times("A request alone", requests[1:])
    _report_times("The encoder alone", encoding[1:])


def page(photos: list[Path]) -> None:
    """Opened as soon as the server gives its address, while the encoder has every core."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for number, photo in enumerate(photos):
            first = Path(shutil.copy(photo, Path(folder, f"0-{number}.jpg")))
            for copy in range(1, 50):
                Path(folder, f"{copy}-{number}.jpg").hardlink_to(first)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1366, "height": 800}, bypass_csp=True)

        def wait_for_screen(which: str, began: float) -> None:
            for what, part in ("pictures", ":has(.loaded)"), ("captions", ":not(.waiting)"):
                tab.wait_for_function(_ON_SCREEN, arg=part, polling=30, timeout=120_000)
                report(f"Seconds to the {which} screen's {what}", time.perf_counter() - began, "")

        with _server(folder, "--no-cache") as (url, process):
            began = time.perf_counter()
            tab.goto(url, wait_until="commit")
            wait_for_screen("first", began)
            _report_times(
                "A frame, scrolling", list(np.diff(tab.evaluate(_SCROLL, [300, 40])) / 1000)
            )
            tab.keyboard.press("End")
            wait_for_screen("last", time.perf_counter())
            print(f"{50 * len(photos):,} photos, {_megabytes(process)} MB")


@contextmanager
def _server(*arguments: str) -> Iterator[tuple[str, int]]:
    command = [*_CAPNET, "serve", "--port=0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.terminate()


def _command_line(photos: list[Path]) -> tuple[float, list[str]]:
    began = time.perf_counter()
    lines = subprocess.check_output([*_CAPNET, "caption", "--no-cache", *photos], text=True)
    return time.perf_counter() - began, [line.split("\t")[1] for line in lines.splitlines()]


def _caption(url: str, photo: Path) -> tuple[float, str]:
    """With the plainest client, since it shares the server's cores."""
    head = b'--photo-ends\r\nContent-Disposition: form-data; name="photos"; filename="a"\r\n\r\n'
    body = head + photo.read_bytes() + b"\r\n--photo-ends--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=photo-ends"}
    began = time.perf_counter()
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST", "/caption", body, headers)
        (result,) = json.load(connection.getresponse())
    return time.perf_counter() - began, result["caption"]


def _report_times(label: str, seconds: Sequence[float]) -> None:
    median, slow = 1000 * np.percentile(seconds, [50, 99])
    report(f"{label}, median ms", median, f"99th percentile {slow:.0f} ms")


def _megabytes(process: int) -> int:
    (kilobytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kilobytes) * 1024 // 10**6


if __name__ == "__main__":
    main()
