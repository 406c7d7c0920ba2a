"""The pictures that are drawn here. They are kept as files, so that their features are cached."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random

from playwright.sync_api import sync_playwright

from capnet.runtime.progress import progress
from capnet.storage.writing import write_bytes
from tools.kinds import frames, pages, plots
from tools.kinds.sources import Picture

_SPLIT_CYCLE = ("train", "train", "dev", "train", "test", "train")

Draw = Callable[[Path, Random], str]  # writes the file, and returns the words for it


def drawn_pictures(data: Path, photos: Sequence[Path]) -> list[Picture]:
    """`photos` are training photos, to put on pages and to spoil."""
    folder = data / "drawn"
    index = folder / "index.json"
    if not index.exists():
        folder.mkdir(exist_ok=True)
        write_bytes(index, json.dumps(list(_draw_all(data, folder, photos))).encode())
    return [
        Picture(folder / name, f"drawn {kind}", split, kind, opening)
        for name, split, kind, opening in json.loads(index.read_bytes())
    ]


def _draw_all(data: Path, folder: Path, photos: Sequence[Path]) -> Iterator[tuple[str, ...]]:
    outlines = plots.country_outlines(data / "countries-110m.json")
    icons = sorted((data / "devicon").glob("*/*-original*.svg"))
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def in_browser(compose: Callable[[Random], pages.Page]) -> Draw:
            def draw(path: Path, rng: Random) -> str:
                page = compose(rng)
                tab.set_viewport_size({"width": page.size[0], "height": page.size[1]})
                tab.set_content(page.html())
                tab.screenshot(path=path)
                return page.opening

            return draw

        recipes: list[tuple[str, str, int, Draw]] = [
            ("web", "screenshot", 30, in_browser(lambda rng: pages.web_page(rng, photos))),
            ("phone", "screenshot", 36, in_browser(lambda rng: pages.phone(rng, photos))),
            ("settings", "screenshot", 18, in_browser(pages.settings)),
            ("terminal", "screenshot", 12, in_browser(pages.terminal)),
            ("code", "screenshot", 12, in_browser(pages.code)),
            ("page", "document", 54, in_browser(lambda rng: pages.document(rng, photos))),
            ("logo", "logo", 66, in_browser(lambda rng: pages.logo(rng, icons))),
            ("chart", "chart", 60, plots.chart),
            ("countries", "map", 30, lambda path, rng: plots.country_map(path, rng, outlines)),
            ("streets", "map", 18, plots.street_map),
            ("blank", "blank", 60, frames.blank),
            (
                "poor",
                "photo",
                48,
                lambda path, rng: frames.poor_photo(path, rng, rng.choice(photos)),
            ),
        ]
        for name, kind, count, draw in progress(recipes, "drawing", "sort"):
            for i in range(count):
                file = f"{name}-{i}.png"
                opening = draw(folder / file, Random(file))
                yield file, _SPLIT_CYCLE[i % len(_SPLIT_CYCLE)], kind, opening
