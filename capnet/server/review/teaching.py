"""Names taught on the page. They are kept in the folder, each with its example photos."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from capnet.captioner import Captioner
from capnet.errors import CapnetError
from capnet.photos.find import is_inside
from capnet.server.review.entries import checked_path
from capnet.storage.files import MAX_DOCUMENT_BYTES, read_bytes, stamp, unstamp, write_bytes
from capnet.text.name_files import checked_name

log = logging.getLogger(__name__)

FILE_NAME = ".capnet-names.json"
FORMAT_VERSION = 1
_KIND = "taught-names"

Examples = dict[str, list[str]]  # by name, paths under the folder


class Teacher:
    def __init__(
        self,
        folder: Path,
        captioner: Captioner,
        names: Mapping[str, Any],
        use: Callable[[Captioner], None],
    ) -> None:
        """`captioner` was loaded with the arguments `names`. `use` is given each new captioner."""
        self._folder, self._path = folder, folder / FILE_NAME
        self._captioner, self._use = captioner, use
        self._sources, self._only = names.get("names") or [], names.get("only_names", False)
        self._lock = threading.Lock()
        self.examples: Examples = {}

    def recall(self) -> None:
        """Use the names in the file. If that fails, the server goes on without them."""
        try:
            self.examples = self._read()
            self._use(self._taught(self.examples))
        except CapnetError as error:
            log.warning("going on without the names in %s. %s", FILE_NAME, error)
            self._use(self._captioner)

    def teach(self, name: str, photos: Sequence[Path]) -> None:
        """More photos for a name that is known, in any capitals, are added to its examples."""
        name = checked_name(name, "cannot teach this")
        with self._lock:
            examples = self._read()
            name = next((known for known in examples if known.casefold() == name.casefold()), name)
            added = [photo.relative_to(self._folder).as_posix() for photo in photos]
            examples[name] = list(dict.fromkeys([*examples.get(name, []), *added]))
            captioner = self._taught(examples)
            self._write(examples)
            self.examples = examples
            self._use(captioner)

    def forget(self, name: str) -> None:
        with self._lock:
            examples = self._read()
            if examples.pop(name, None) is not None:
                self._write(examples)
            self.recall()

    def _taught(self, examples: Examples) -> Captioner:
        photos = {name: [self._folder / path for path in paths] for name, paths in examples.items()}
        usable = {}
        for name, paths in photos.items():
            if inside := [p for p in paths if is_inside(p, self._folder) and os.path.isfile(p)]:
                usable[name] = inside
            if lost := len(paths) - len(inside):
                log.warning("%d example(s) of %r are no longer in the folder", lost, name)
        if not usable:
            return self._captioner
        return self._captioner.with_names([*self._sources, usable], self._only)

    def _read(self) -> Examples:
        if not os.path.lexists(self._path):
            return {}
        content = read_bytes(checked_path(self._path, self._folder), MAX_DOCUMENT_BYTES)
        examples = unstamp(_KIND, FORMAT_VERSION, content, self._path).get("names")
        if not (isinstance(examples, dict) and all(map(_is_path_list, examples.values()))):
            raise CapnetError(f'{self._path}: "names" should give a list of photos for each name')
        return examples

    def _write(self, examples: Examples) -> None:
        content = stamp(_KIND, FORMAT_VERSION, {"names": examples})
        write_bytes(checked_path(self._path, self._folder), content)


def _is_path_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(p, str) and "\0" not in p for p in value)
