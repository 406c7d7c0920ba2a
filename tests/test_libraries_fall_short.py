"""Where capnet keeps plumbing of its own, the library gives a wrong result on an ordinary file.

If one of these fails, the library has been mended, and the code that it names can go.
"""

import csv
import difflib
import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from capnet.alt.page import paired_diff
from capnet.datasets.cells import split_rows
from capnet.photos.formats import open_image
from capnet.photos.load import decode_photo


def test_the_csv_module_lets_a_stray_quotation_mark_swallow_rows():
    """`datasets/cells.py`"""
    text = 'a.jpg,"Best dog\nb.jpg,a cat\nc.jpg,a 5" nail\n'
    assert len(list(csv.reader(io.StringIO(text)))) == 1
    assert [cells[0] for _, cells in split_rows(text, ",")] == ["a.jpg", "b.jpg", "c.jpg"]


def test_difflib_takes_all_of_a_gallery_for_changed():
    """`alt/page.py`"""
    before, after = (["<li>\n", tag, "</li>\n"] * 100 for tag in ("<img>\n", "<img alt=a>\n"))
    assert "\n-</li>" in "".join(difflib.unified_diff(before, after))
    assert "\n-</li>" not in paired_diff(before, after, "a")


def test_pillow_refuses_a_phones_200_megapixels():
    """`photos/formats.py`. Pillow's limit is one for the whole process."""
    Image.new("1", (16320, 12240)).save(file := io.BytesIO(), "png")
    with pytest.raises(Image.DecompressionBombError):
        Image.open(file)
    assert open_image(file.getvalue()).size == (16320, 12240)


def test_pillow_reads_a_cameras_12_bit_colour_as_nearly_black():
    """`photos/depth.py`"""
    tifffile.imwrite(file := io.BytesIO(), np.full((8, 8, 3), (4095, 2000, 0), np.uint16))
    assert Image.open(file).getpixel((0, 0)) == (15, 7, 0)
    assert decode_photo(file.getvalue(), "a.tif").getpixel((0, 0)) == (255, 125, 0)


def test_the_jpeg_xl_plugin_decodes_a_file_before_it_gives_its_size():
    """`photos/formats.py`. So only the header can refuse a picture that would fill the memory."""
    plugin = pytest.importorskip("pillow_jxl").JpegXLImagePlugin
    Image.new("RGB", (300, 200)).save(file := io.BytesIO(), "jxl")
    assert len(plugin.JXLImageFile(io.BytesIO(file.getvalue()))._data) == 300 * 200 * 3
