"""An image that is all that a link or a button holds gives that control its name."""

import pytest

from capnet.alt.sites import Site
from capnet.alt.syntaxes import SYNTAXES


@pytest.mark.parametrize(
    ("suffix", "page", "is_control"),
    [
        (".html", '<a href="/"><img src="a.png"></a>', True),
        (".html", '<a href="/">\n<picture><img src="a.png"></picture>&nbsp;</a>', True),
        (".html", '<button type="submit"><img src="a.png"></button>', True),
        (".html", '<span role="button"><img src="a.png"></span>', True),
        (".md", "[![](a.png)](https://example.com)", True),
        (".mdx", '<Link to="/"><img src="a.png" /></Link>', True),
        (".rst", ".. image:: a.png\n   :target: index.html\n", True),
        (".md", "```{image} a.png\n:target: index.html\n```", True),
        (".md", '{{< figure src="a.png" link="/" >}}', True),
        (".html", '<a href="/"><img src="a.png"> Adopt a dog</a>', False),
        (".html", '<a href="/" aria-label="Home"><img src="a.png"></a>', False),
        (".html", '<a name="top"><img src="a.png"></a>', False),
        (".html", '<link href="a.css"><a href="/"></a><p><img src="a.png"></p>', False),
        (".md", "[![](a.png) Adopt](adopt.html)", False),
    ],
)
def test_it_is_left_for_a_person(suffix, page, is_control):
    (image,) = SYNTAXES[suffix](page, Site()).images
    assert ("link or button" in image.obstacle, image.notation is None) == (is_control, is_control)
