import os
import subprocess
import sys

import pytest
from lxml import html

from tests.support import CAPTION, HOSTILE, ROOT

ALT = f' alt="{CAPTION}"'

# Each @ is where alt text belongs.
PAGE = """<!DOCTYPE html>\r
<title><img src=b.png></title>
<p>Caf\u00e9 cr\u00e8me, d\u00e9j\u00e0 vu <IMG@\r\n  SRC='b.png' title="a > b"><img@ src=b.png />
<img src="b.png" alt=""> <img src="b.png" ALT> <img alt="mine" src="b.png"> <img :alt="x" src=b.png>
<img role="presentation" src="b.png"> <img@ data-alt="x" src="two%20words.png?v=1&amp;w=2#top">
<!-- <img src="b.png"> --><script>"<img src='b.png'>"</script><textarea><img src=b.png></textarea>
<a title='<img src="b.png">'>![](b.png)</a> <img@ src="/b.png">
<img@ srcset="b.png 1x, c.png 2x">"""

MARKDOWN = """---
cover: "![](b.png)"
---
![@](b.png "title") ![mine](b.png) `![](b.png)` \\![](b.png) [![@](<two words.png>) x](x)\r
![@][ref] <img@ src="b.png"> <img alt="" src="b.png">

    ![](b.png)

```
![](b.png) <img src="b.png">
```
<!-- ![](b.png) -->

> - ![@](/b.png)

| a |
|---|
| ![@](b.png) |

[ref]: b.png"""


@pytest.fixture
def alt(cli, trained, folder):
    os.link(folder / "b.png", folder / "two words.png")
    return lambda *flags: cli("alt", folder, "--model", trained.folder, *flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.HTML", PAGE), ("a.md", MARKDOWN)], ids=["html", "md"]
)
def test_only_the_alt_text_is_added(alt, folder, name, text, encoding):
    (page := folder / name).write_bytes(before := text.replace("@", "").encode(encoding))
    page.chmod(0o640)
    shown = alt("--no-sentence-case")
    assert (shown.status, page.read_bytes()) == (0, before)
    assert shown.out.count(CAPTION) == text.count("@")
    assert alt("--write", "--no-sentence-case").status == 0
    filled = text.replace("![@", f"![{CAPTION}").replace("@", ALT)
    assert (page.read_bytes(), page.stat().st_mode & 0o777) == (filled.encode(encoding), 0o640)
    assert alt().out == ""


def test_the_diff_is_a_unified_one_and_the_text_a_sentence(alt, folder):
    (folder / "a.md").write_text("![](b.png)")
    ending = "\\ No newline at end of file"
    expected = ["@@ -1 +1 @@", "-![](b.png)", ending, "+![A blue square on white.](b.png)", ending]
    assert alt().out.splitlines()[2:] == expected


def test_what_cannot_be_captioned_is_listed_with_its_line(alt, folder):
    sources = ["https://example.invalid/a.png", "//example.invalid/a.png", "gone.png", "b.png"]
    (folder / "a.html").write_text("".join(f'<img src="{source}">\n' for source in sources))
    (folder / "b.md").write_bytes(bytes(range(256)))
    result = alt("--write")
    assert (result.status, (folder / "a.html").read_text().count("alt=")) == (1, 1)
    for told in ("line 1: 'https:", "line 2: '//", "is not fetched", "line 3: ", "b.md: not text"):
        assert told in result.err


def test_a_doubtful_caption_is_not_written(alt, folder):
    (folder / "a.md").write_text("![](b.png)")
    assert "doubtful" in alt("--write", "--min-confidence", 1).err
    assert (folder / "a.md").read_text() == "![](b.png)"


def test_a_caption_stays_text(alt, folder, hostile):
    from markdown_it import MarkdownIt

    (folder / "a.html").write_text("<img src=b.png>")
    (folder / "a.md").write_text("![](b.png)")
    alt("--write", "--no-sentence-case")
    text = HOSTILE.replace("\n", " ")
    assert html.fromstring((folder / "a.html").read_text()).attrib == {"alt": text, "src": "b.png"}
    (image,) = MarkdownIt().parseInline((folder / "a.md").read_text())[0].children
    assert {part.type for part in image.children} <= {"text", "text_special"}
    assert ("".join(part.content for part in image.children), image.attrs["src"]) == (text, "b.png")


@pytest.mark.slow
def test_the_page_parser_survives_ten_minutes_of_fuzzing(tmp_path):
    pytest.importorskip("atheris")
    for name, text in {"html": PAGE, "md": MARKDOWN}.items():
        for padding in ("", " "):  # the length chooses the syntax
            (tmp_path / f"{name}{len(padding)}").write_text(text.replace("@", "") + padding)
    flags = "-max_total_time=600", "-timeout=10", f"-artifact_prefix={tmp_path}/"
    command = [sys.executable, "-m", "tests.alt.fuzz_pages", tmp_path, *flags]
    subprocess.run(command, cwd=ROOT, check=True)
