"""exiftool, as the other program that writes what capnet reads, and reads what capnet writes."""

import json
import shutil
import subprocess

import pytest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is missing")


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-quiet", "-overwrite_original", *arguments])


def xmp_tags(path):
    """Without capnet's record of what it wrote."""
    (tags,) = json.loads(exiftool("-json", "-XMP:all", "-warning", path))
    left_out = ("SourceFile", "XMPToolkit", "CaptionDigest", "AddedKeywords")
    return {name: value for name, value in tags.items() if name not in left_out}
