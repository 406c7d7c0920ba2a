"""Generated pages: the alt text is added, and no other byte changes."""

import difflib
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capnet import CapnetError
from capnet.alt import AltTexts
from capnet.alt.page import paired_diff

# Each @ is where alt text belongs.
HTML = [
    "<img@ src=a.png>",
    "<IMG@\tSRC='a.png' title=\"a > b\"/>",
    '<img alt="" src="a.png">',
    "<!-- <img src=a.png> -->",
    "<script>'<img src=a.png>'</script>",
    "<p class = x >Caf\u00e9 cr\u00e8me &amp &nbsp;</P>",
]
MARKDOWN = [*HTML, "![@](a.png)", "![mine](a.png)", "`![](a.png)`", "```\n![](a.png)\n```", "# a  "]
BREAKS = st.sampled_from(["\n\n", "\r\n\r\n", "\r\r", "\n \n\n"])


def fill(path):
    job = AltTexts(lambda photos: ["A dog."] * len(photos), None)
    return "".join(job.diffs([path], write=True))


@pytest.mark.parametrize(("name", "parts"), [("a.html", HTML), ("a.md", MARKDOWN)])
@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(data=st.data(), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_alt_changes_no_other_byte(name, parts, data, encoding):
    blocks = data.draw(st.lists(st.tuples(st.sampled_from(parts), BREAKS), min_size=2, max_size=8))
    text = "".join(part + end for part, end in blocks)
    filled = text.replace("![@", "![A dog.").replace("@", ' alt="A dog."')
    with tempfile.TemporaryDirectory() as folder:
        (page := Path(folder, name)).write_bytes(text.replace("@", "").encode(encoding))
        fill(page)
        assert page.read_bytes() == filled.encode(encoding)
        assert fill(page) == ""


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.booleans(), max_size=14))
def test_the_diff_is_that_of_difflib(changes):
    before = [f"{i}\n" for i in range(len(changes))]
    after = [
        f"new {line}" if changed else line for line, changed in zip(before, changes, strict=True)
    ]
    expected = "".join(difflib.unified_diff(before, after, "a", "a", n=1))
    assert paired_diff(before, after, "a") == expected


def test_a_page_of_5000_images_takes_seconds(tmp_path):
    (page := tmp_path / "a.html").write_text("<li>\n<img src=a.png>\n</li>\n" * 5000)
    began = time.process_time()
    assert fill(page).count("A dog.") == 5000
    assert time.process_time() - began < 3


@pytest.mark.parametrize(
    "text",
    ["<img\u00a0src=a.png>", "<img alt=capnet-offset-3 src=a.png>", "<img alt capnet-offset-=x>"],
)
def test_what_only_looks_like_a_missing_alt_is_left(tmp_path, text):
    (page := tmp_path / "a.html").write_text(text, "utf-8")
    assert (fill(page), page.read_text("utf-8")) == ("", text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_front_matter_is_left_whatever_the_line_ends(tmp_path, end):
    (page := tmp_path / "a.md").write_text('---\ncover: "![](a.png)"\n---\n', newline=end)
    assert fill(page) == ""


def test_a_page_over_the_limit_is_refused(tmp_path, caplog):
    with open(page := tmp_path / "a.html", "wb") as file:
        file.truncate(20_000_001)
    with pytest.raises(CapnetError):
        fill(page)
    assert "a.html: the file is over the limit of 20 MB" in caplog.text
