"""The manual's links lead somewhere, and its commands are ones that capnet takes."""

import ast
import re
import shlex

import pytest
from markdown_it import MarkdownIt

from capnet.cli.parser import build_parser
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    parsed = tokens(page)
    titles = [
        parsed[i + 1].content for i, token in enumerate(parsed) if token.type == "heading_open"
    ]
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def blocks(page, language):
    return [token.content for token in tokens(page) if token.info == language]


@each_page
def test_each_link_leads_to_one_place(page):
    links = [
        c.attrs.get("href") or c.attrs.get("src") for t in tokens(page) for c in t.children or ()
    ]
    for link in filter(lambda link: link and "://" not in link, links):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchors(target).count(anchor) == 1, link


@each_page
def test_each_command_and_program_parses(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        line = line.replace("python train.py", "capnet train").replace(
            "python infer.py", "capnet caption"
        )
        for command in re.findall(r"(?:^|[|&] )capnet ([^|&<>]*)", line):
            build_parser().parse_args(shlex.split(command, comments=True))
    for program in blocks(page, "python"):
        ast.parse(program)


def test_the_path_of_one_photo_names_files_that_exist():
    table = (ROOT / "docs/internals.md").read_text().partition("| Step | Files |")[2]
    files = re.findall(r"`(\S+\.py)`", table.partition("\n\n")[0])
    assert 0 < len(files) <= 25
    assert [f for f in files if not ((ROOT / "capnet" / f).is_file() or (ROOT / f).is_file())] == []
