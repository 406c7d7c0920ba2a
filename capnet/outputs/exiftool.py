"""The exiftool program, kept open for a whole run. It works on copies, in a folder of its own.

PyExifTool would wait for ever on an exiftool that has died, and on macOS and Windows would leave
one running after a kill.
"""

import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from capnet.errors import CapnetError
from capnet.photos.xmp import ADDED_KEYWORDS, CAPTION_DIGEST, Property
from capnet.storage.writing import writing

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
_GROUPS = {"Iptc4xmpCore": "iptcCore", "MicrosoftPhoto": "microsoft"}  # not named as their prefix
_COPY = "photo"  # without an extension, the content decides the format


class Tags(list[tuple[str, str]]):
    """Each `Group:Name` with its value. A list gives one pair for each item."""

    def texts(self, tag: str) -> list[str]:
        """In every language."""
        return [text.strip() for name, text in self if f"{name}-".startswith(f"{tag}-")]


def xmp_tag(field: Property) -> str:
    name = field.name[0].upper() + field.name[1:]
    return f"XMP-{_GROUPS.get(field.prefix, field.prefix)}:{name}"


class Exiftool:
    def __init__(self) -> None:
        if not (program := shutil.which("exiftool")):
            raise CapnetError(
                "`embed` needs the exiftool program. Run: brew install exiftool, or apt install "
                "libimage-exiftool-perl, or see https://exiftool.org"
            )
        self._program = program
        self._start()

    def read(self, content: bytes, photo: Path) -> Tags:
        """Every tag in `content`, known or not. Errors name `photo`."""
        flags = "-json -G1:4 -a -u -n -b".split()
        output = "\n".join(self._on_copy(content, flags, photo))
        start = output.index("[{")
        (record,), _ = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(output, start)
        return Tags(
            (re.sub(r":(Copy\d+)?:", ":", tag), str(item))
            for tag, value in record.items()
            for item in (value if isinstance(value, list) else [value])
        )

    def edited(self, content: bytes, assignments: Sequence[tuple[str, str]], photo: Path) -> bytes:
        """`content` with these tags set. An empty value deletes its tag."""
        settings = [f"-{tag}={_escaped(value)}" for tag, value in assignments]
        self._on_copy(content, ["-E", "-overwrite_original", *settings], photo)
        return (self._folder / _COPY).read_bytes()

    def _on_copy(self, content: bytes, arguments: list[str], photo: Path) -> list[str]:
        if self._process.poll() is not None:
            self.close()
            self._start()
        with writing(photo):
            (self._folder / _COPY).write_bytes(content)
        output = self._execute(*arguments, _COPY)
        if errors := [line for line in output if line.startswith("Error")]:
            cause = errors[0].removeprefix("Error: ").removesuffix(f" - {_COPY}")
            raise CapnetError(f"{photo}: exiftool cannot write it: {html.unescape(cause)}")
        return output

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
        return ["Error: it stopped unexpectedly"]


def _escaped(value: str) -> str:
    """For -E. As character references, a value keeps its spaces and line breaks, and is ASCII."""
    return "".join(f"&#{ord(character)};" for character in value)
