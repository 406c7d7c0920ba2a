"""Alt text for the images of a site's pages that have none."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from capnet.alt.addresses import image_file
from capnet.alt.language import is_english, page_language
from capnet.alt.missing import MissingAlt
from capnet.alt.page import Page
from capnet.alt.sites import Sites
from capnet.alt.syntaxes import SYNTAXES, syntax_of
from capnet.errors import CapnetError, PhotoError
from capnet.photos.find import walk

log = logging.getLogger(__name__)

Describe = Callable[[Sequence[Path]], Iterable[str | PhotoError]]

_INSTALLED = frozenset({"node_modules", "site-packages"})
_LONGEST_SHOWN = 200  # of an address


class AltTexts:
    """Checks or fills pages one by one, and names what it has to leave."""

    def __init__(self, describe: Describe, root: Path | None) -> None:
        if root and not root.is_dir():
            raise CapnetError(f'`root="{root}"`: no such folder')
        self._describe, self._root = describe, root
        self._described: dict[Path, str | PhotoError] = {}
        self._sites = Sites()
        self.pages = self.missing = self.filled = self.skipped = 0

    def check(self, paths: Iterable[Path]) -> Iterator[str]:
        """A line for each image that lacks alt text. No image is opened."""
        return self._each_page(paths, _listing)

    def diffs(self, paths: Iterable[Path], write: bool) -> Iterator[str]:
        def fill(page: Page) -> str:
            texts = self._texts(page)
            diff = page.fill(texts, write) if texts else ""
            self.filled += len(texts)
            return diff

        return self._each_page(paths, fill)

    def _each_page(self, paths: Iterable[Path], job: Callable[[Page], str]) -> Iterator[str]:
        for path, given_folder in self._files(paths):
            try:
                page = Page(path, self._sites.around(path.parent), given_folder)
                result = job(page)
            except CapnetError as error:
                self._skip(error)
                continue
            self.pages += 1
            self.missing += len(page.findings.images)
            yield result
        if not self.pages:
            raise CapnetError(
                "no page could be done" if self.skipped else "no HTML, Markdown or other page"
            )

    def _files(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
        """Each page once, with the folder that was given for it."""
        seen = set()
        for path in paths:
            is_folder = path.is_dir()
            for file in self._sources(path) if is_folder else [path]:
                if syntax_of(file, self._sites.around(file.parent)):
                    if (real := os.path.realpath(file)) not in seen:
                        yield file, path if is_folder else path.parent
                    seen.add(real)
                elif not is_folder:
                    self._skip(f"{file}: not a folder, or a page ({' '.join(SYNTAXES)})")

    def _sources(self, folder: Path) -> Iterator[Path]:
        """The files under `folder`, but for those that are installed or that a generator wrote."""
        top, passed_over = Path(os.path.abspath(folder)), set()
        for file in walk(folder):
            if isinstance(file, PhotoError):
                self._skip(file)
            elif _INSTALLED.isdisjoint((below := file.relative_to(folder)).parts):
                outputs = self._sites.around(file.parent).built
                inside = (out for out in outputs if (top / below).is_relative_to(out))
                # A generator's output is passed over, unless it is or holds the folder given.
                built = next((out for out in inside if top in out.parents), None)
                if built is None:
                    yield file
                elif built not in passed_over:
                    passed_over.add(built)
                    log.info("passed over %s, which is generated", folder / built.relative_to(top))

    def _texts(self, page: Page) -> dict[MissingAlt, str]:
        photos = self._photos(page)
        new = [photo for photo in dict.fromkeys(photos.values()) if photo not in self._described]
        if new:
            self._described |= dict(zip(new, self._describe(new), strict=True))
        texts = {}
        for image, photo in photos.items():
            if isinstance(result := self._described[photo], PhotoError):
                self._skip_image(page, image, result)
            else:
                texts[image] = result
        return texts

    def _photos(self, page: Page) -> dict[MissingAlt, Path]:
        """The file of each image that can be filled. The others are named."""
        if not page.findings.images:
            return {}
        site, photos = page.site, {}
        roots = [self._root, *site.roots] if self._root else [*site.roots, page.given_folder]
        default_language = page_language(page)
        for image in page.findings.images:
            obstacle = image.obstacle
            if not is_english(language := image.language or default_language):
                obstacle = f"the page's language is {language[:20]!r}, and captions are in English"
            if not obstacle:
                try:
                    photos[image] = image_file(image, page.path, site, roots)
                except ValueError as error:
                    obstacle = str(error)
            if obstacle:
                self._skip_image(page, image, f"{_shown(image)}: {obstacle}")
        return photos

    def _skip_image(self, page: Page, image: MissingAlt, why: object) -> None:
        self._skip(f"{page.path}, line {page.line(image)}: {why}")

    def _skip(self, why: object) -> None:
        self.skipped += 1
        log.warning("skipped %s", why)


def _listing(page: Page) -> str:
    return "".join(
        f"{page.path}:{page.line(image)}: no alt text: {_shown(image)}\n"
        for image in page.findings.images
    )


def _shown(image: MissingAlt) -> str:
    return repr(image.source[:_LONGEST_SHOWN])
