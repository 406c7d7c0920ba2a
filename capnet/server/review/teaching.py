"""Teaching and forgetting names on the page."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from capnet.captioner import Captioner
from capnet.errors import CapnetError
from capnet.naming.folder_names import FILE_NAME, FolderNames, names_as_bytes, read_names
from capnet.photos.load import PhotoBytes
from capnet.server.review.editor import Editor
from capnet.storage.files import read_bytes
from capnet.storage.writing import write_bytes
from capnet.text.name_files import checked_name

log = logging.getLogger(__name__)


class Teacher:
    """Its callers hold the editor's lock."""

    def __init__(
        self, folder: Path, captioner: Captioner, editor: Editor, use: Callable[[Captioner], None]
    ) -> None:
        """`use` is given each new captioner."""
        self._folder, self._path = folder, folder / FILE_NAME
        self._captioner, self._editor, self._use = captioner, editor, use
        self.names: FolderNames = {}
        self.changed_names: set[str] = set()  # since the server started

    def load(self) -> None:
        """Load the names in the file. If that fails, the server goes on without them."""
        try:
            self._take(names := read_names(self._folder))
        except CapnetError as error:
            log.warning("going on without the names in %s. %s", FILE_NAME, error)
            self._take({})
            return
        try:  # an older format is rewritten now, while its paths still lead to the examples
            if names and read_bytes(self._path) != (content := names_as_bytes(names)):
                write_bytes(self._path, content)
        except CapnetError as error:
            log.warning("%s", error)

    def teach(self, name: str, examples: Sequence[PhotoBytes]) -> None:
        """More photos for a name that is known, in any capitals, are added to its examples."""
        name, names = checked_name(name, "cannot teach this"), read_names(self._folder)
        name = next((known for known in names if known.casefold() == name.casefold()), name)
        names[name] = list(dict.fromkeys([*names.get(name, []), *examples]))
        self._save(names)

    def forget(self, name: str) -> None:
        names = read_names(self._folder)
        if names.pop(name, None) is not None:
            self._save(names)

    def _save(self, names: FolderNames) -> None:
        with self._editor.recording([self._path]):
            write_bytes(self._path, names_as_bytes(names))
            self._take(names)

    def _take(self, names: FolderNames) -> None:
        if names != self.names:
            captioner = self._captioner.with_more_names(names)
            self.changed_names = self.changed_names | {*names, *self.names}
            self.names = names
            self._use(captioner)
