"""The exiftool program, kept open for a whole run. It works on copies, in a folder of its own.

PyExifTool would wait for ever on an exiftool that has died, and on macOS and Windows would leave
one running after a kill.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capnet.errors import CapnetError
from capnet.photos.xmp import ADDED_KEYWORDS, CAPTION_DIGEST

_CONFIG = f"""
%Image::ExifTool::UserDefined = ('Image::ExifTool::XMP::Main' => {{
    capnet => {{ SubDirectory => {{ TagTable => 'Image::ExifTool::UserDefined::capnet' }} }},
}});
%Image::ExifTool::UserDefined::capnet = (
    GROUPS => {{ 0 => 'XMP', 1 => 'XMP-capnet' }},
    NAMESPACE => {{ capnet => '{CAPTION_DIGEST.namespace}' }},
    WRITABLE => 'string',
    {CAPTION_DIGEST.name} => {{}},
    {ADDED_KEYWORDS.name} => {{ List => 'Bag' }},
);
1;
"""
# exiftool waits for ever at the end of its input. This tells it to stop, however capnet ends.
_WATCHER = """
import os, shutil, sys
sys.stdin.read()
try:
    os.write(1, b"\\n-stay_open\\nFalse\\n")
except OSError:
    pass
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""
_READY = b"{ready}"


class Exiftool:
    def __init__(self) -> None:
        if not (program := shutil.which("exiftool")):
            raise CapnetError(
                "`embed` needs the exiftool program. Run: brew install exiftool, or apt install "
                "libimage-exiftool-perl, or see https://exiftool.org"
            )
        self._program = program
        self._start()

    def edited(self, content: bytes, assignments: Sequence[tuple[str, str]]) -> Path:
        """A copy of a photo's `content` with these tags set, which lasts until the next call.

        An empty value deletes its tag. Raises ValueError with exiftool's reason.
        """
        if self._process.poll() is not None:
            self.close()
            self._start()
        copy = self._folder / "photo"  # without an extension, the content decides the format
        copy.write_bytes(content)
        settings = [f"-{tag}={_escaped(value)}" for tag, value in assignments]
        output = self._execute("-E", "-overwrite_original", *settings, copy.name)
        if errors := [line for line in output if line.startswith("Error")]:
            raise ValueError(errors[0].removeprefix("Error: ").removesuffix(f" - {copy.name}"))
        return copy

    def close(self) -> None:
        self._watcher.communicate()
        self._process.communicate()

    def _start(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="capnet-"))
        (self._folder / "config").write_text(_CONFIG)
        # In sessions of their own, which Ctrl-C does not reach.
        self._process = subprocess.Popen(
            [self._program, "-config", "./config", "-stay_open", "True", "-@", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._folder,
            start_new_session=True,
        )
        self._watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHER, self._folder],
            stdin=subprocess.PIPE,
            stdout=self._process.stdin,
            start_new_session=True,
        )

    def _execute(self, *arguments: str) -> list[str]:
        process = self._process
        lines: list[str] = []
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write("\n".join([*arguments, "-execute\n"]).encode())
            process.stdin.flush()
        for line in process.stdout:
            if line.strip() == _READY:
                return lines
            lines.append(line.decode(errors="replace").strip())
        process.wait()
        raise ValueError("it stopped unexpectedly")


def _escaped(value: str) -> str:
    """For -E. As character references, a value keeps its spaces and line breaks, and is ASCII."""
    return "".join(f"&#{ord(character)};" for character in value)
