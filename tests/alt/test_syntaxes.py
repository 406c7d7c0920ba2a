"""Pages as each generator's users write them. «…» is added, and the line of a ¶ is named."""

import re
import shutil
import subprocess
import time
from timeit import timeit

import pytest

from capnet.alt import AltTexts
from capnet.alt.sites import Site
from capnet.alt.syntaxes import SYNTAXES
from tests.alt.support import fill, write_files

LIQUID = """---
# a comment
excerpt: "<img src='a.png'>" ¶
---
![«A dog.»]({{ site.baseurl }}/a.png) ![«A dog.»]({{ "/a.png" | relative_url }})
![«A dog.»]({{site.url}}{{site.baseurl}}/a.png) ![«A dog.»]({% link a.png %})
![«A dog.»]({{ '/a.png' | prepend: site.baseurl }}) ![«A dog.»](two words.png "title")
![]({{ page.cover }}) ¶
<img« alt="A dog."» src="{{ "a.png" | absolute_url }}" {% if a > 1 %}class="wide"{% endif %}>
<img src="a.png" {% if page.alt %}alt="{{ page.alt }}"{% endif %}>
<img src="a.png" {{ include.attributes }}> ¶
{% include figure.html path="a.png" %} ¶
{% include figure.html path="a.png" alt="Mine" %} {% include video.html poster="a.png" %}
{% img a.png %} ¶
{% img a.png "My own words" %}

{% highlight html %}
<img src="a.png">

![](a.png)
{% endhighlight %}
{%- comment -%} <img src="a.png"> {%- endcomment -%}
{% raw %}```
{% highlight html %} <img src="a.png">
```{% endraw %}
![«A dog.»](a.png) `{% endhighlight %}`

<div class="gallery">

    <img« alt="A dog."» src="a.png">

</div>

    <img src="a.png">

`{{` ![«A dog.»](a.png) `}}`
"""

HUGO = """+++
title = "![](a.png)"
+++
{{< figure« alt="A dog."» src="a.png" >}} {{<figure« alt="A dog."» src=a.png title="a > b">}}
{{% figure« alt="A dog."»
    src=`a.png`
%}}
{{< figure src="a.png" alt="Mine" >}} {{< figure src="a.png" alt="" >}}
{{< figure src="a.png" caption="Which Hugo also takes for the alt text" >}}
{{</* figure src="a.png" */>}} `{{< figure src="a.png" >}}`
{{< img src="a.png" >}} ¶
{{< figure "a.png" >}} ¶
{{< youtube id="a" >}} ![«A dog.»]({{< baseurl >}}/a.png)

{{< highlight html >}}
<img src="a.png">
{{< /highlight >}}

{{< gallery >}}

    {{< figure« alt="A dog."» src="a.png" >}}

{{< /gallery >}}

    <img src="a.png">

```
{{< figure src="a.png" >}}
```
"""

GO_TEMPLATE = """<html lang="{{ .Site.Language }}">{{/* <img src="a.png"> */}}
<img« alt="A dog."» src="{{ "a.png" | relURL }}">
<img« alt="A dog."» src="{{ .Site.BaseURL }}a.png">
<img src="a.png" {{- with .Get "alt" }} alt="{{ . }}"{{ end }}>
<img src="{{ .Get "src" }}"> ¶
<img src="a.png" <?php echo $more ?>> ¶
{# <img src="a.png"> #}
"""

MKDOCS = """!!! note "Title"

    ![«A dog.»](a.png)

    ??? tip
        <img« alt="A dog."» src="a.png">

        ```html
        <img src="a.png">
        ```

=== "Tab"

    ![«A dog.»](a.png){ width="300" }

        ![](a.png)

<figure markdown="span">
  ![«A dog.»](a.png#only-light)
  <figcaption>A caption</figcaption>
  ![«A dog.»](a.png#only-dark)
</figure>

<div class="grid" markdown>

    ![](a.png)

</div>

Term

:   Definition

    ![«A dog.»](a.png)

[^1]: ![«A dog.»](a.png)
"""

BRACES = """![](a.png){fig-alt="Mine"} ![](a.png){: alt="Mine" } ![](a.png){ role="presentation" }
![](a.png){#id .wide aria-hidden=true} ![«A dog.»](a.png){width=3} alt="no attribute"
![[a.png]] ¶
![[a.png|300]] ¶
![[a.png|Mine]] ![[A note]] `![[a.png]]`
"""

MDX = """import shot from './a.png';

![«A dog.»](./a.png) <img« alt="A dog."» src="./a.png" style={{margin: 0, content: '>'}} />

<Tabs>
  <TabItem value="a">
    ![«A dog.»](a.png)

    ```html
    <img src="a.png">

    ![](a.png)
    ```

    <img« alt="A dog."»
      src={require('./a.png').default}
      onClick={() => open({a: 1})}
    />
  </TabItem>
</Tabs>

:::note
<img« alt="A dog."» src={shot} /> <img« alt="A dog."» src={useBaseUrl('a.png')} />
:::

<img src={shot} alt={words} /> <img src={shot} aria-hidden /> `<img src="a.png" />`
<img src={props.cover} /> ¶
<img {...props} src="a.png" /> ¶
<ThemedImage sources={{light: 'a.png'}} /> ¶
<Image img={shot} alt="Mine" /> {/* <img src="a.png" /> */}

<Card icon={<img« alt="A dog."» src="a.png" />} />

<Demo code='<img src="a.png" />' />

export const sample = `

<img src="a.png" />
`;

<CodeBlock>{`
<img src="a.png" />

![](a.png)
`}</CodeBlock>

```mdx-code-block
<img« alt="A dog."» src="a.png" />
```
"""

RST = """.. image:: a.png«
   :alt: A dog.»

.. figure:: /a.*«
    :alt: A dog.»

    A caption, indented by four.

.. image::
   two words.png«
   :alt: A dog.»
   :width: 30

.. image:: a.png
   :width: 30
   :alt: Mine

.. image:: a.png
   :alt:

.. |name| image:: a.png«
   :alt: A dog.»

.. note::

   .. list-table::

      * - .. image:: a.png«
             :alt: A dog.»
        - Text

A sample::

   .. image:: a.png

.. code-block:: rst

   .. image:: a.png

.. _target:

   .. image:: a.png«
      :alt: A dog.»

.. a comment

   .. image:: a.png

``.. image:: a.png`` and ![](a.png)

.. raw:: html

   <img« alt="A dog."» src="a.png">

+------------------+------------------+
| .. image:: a.png | .. image:: a.png | ¶
|    :alt: Mine    |    :width: 30    |
+------------------+------------------+

.. image:: a.png«
   :alt: A dog.»"""

MYST = """```{image} a.png«
:alt: "A dog."»
:width: 30
```

:::{figure} a.png
---«
alt: "A dog."»
width: 30
---
A caption
:::

```{figure} a.png
:width: 30
:alt: Mine
```

````{note}
![«A dog.»](a.png)
```{code-block} md
![](a.png)
```
````

````md
```{image} a.png
```
````

```{eval-rst}
.. image:: a.png«
   :alt: A dog.»
```
"""

JSX = """// <img src="a.png" />
const A = () => <a href="//a"><img src={logo} onLoad={() => a > b} /></a>; ¶
const B = () => <img onLoad={() => a > b} alt={t("x")} src={logo} />; /* <img src="a.png" /> */
const C = () => <Image src="a.png" />; ¶
const D = useRef<HTMLImage>(null);
"""

VUE = """<template>
  <img :src="logo" @load="a > b"> ¶
  <img :src="logo" :alt="name"> <img {src} {alt}> <!-- <img src="a.png"> -->
</template>
"""

LANGUAGES = """<html lang="de"><img src="a.png"> ¶
<div lang="en-GB"><div></div><img« alt="A dog."» src="a.png"></div>
<img src="a.png"> ¶
<img« alt="A dog."» lang="en" src="a.png">
"""

PAGES = {
    "liquid": ("a.md", LIQUID, "_config.yml"),
    "hugo": ("a.md", HUGO, "hugo.toml"),
    "go-template": ("a.html", GO_TEMPLATE, None),
    "mkdocs": ("a.md", MKDOCS, "mkdocs.yml"),
    "braces": ("a.md", BRACES, None),
    "mdx": ("a.mdx", MDX, None),
    "docusaurus": ("a.md", MDX, "docusaurus.config.js"),
    "rst": ("a.rst", RST, None),
    "myst": ("a.md", MYST, None),
    "jsx": ("a.tsx", JSX, None),
    "docusaurus-js": ("src/a.js", JSX, "docusaurus.config.ts"),
    "vue": ("a.vue", VUE, None),
    "languages": ("a.html", LANGUAGES, None),
    "folder": ("a.html", '<img src="img/"> ¶\n<img src="/"> ¶\n<img src="."> ¶', None),
}


def unfilled(page):
    return re.sub("«[^»]*»| ¶", "", page)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("name", "page", "config"), PAGES.values(), ids=PAGES)
def test_each_image_is_filled_named_or_left(tmp_path, caplog, name, page, config, line_end):
    page = page.replace("\n", line_end)
    others = ["a.png", "two words.png", "twowords.png", "img/b.png", *filter(None, [config])]
    write_files(tmp_path, {name: unfilled(page), **dict.fromkeys(others, "")})
    lines = re.sub("«[^»]*»", "", page).split("\n")
    named = [str(number) for number, line in enumerate(lines, 1) if "¶" in line]

    listing = "".join(AltTexts(None, None).check([tmp_path]))
    assert listing.count("\n") == page.count("«") + len(named)
    fill(tmp_path)
    assert (tmp_path / name).read_bytes().decode() == re.sub("[«»]| ¶", "", page)
    assert re.findall(r", line (\d+): ", caplog.text) == named
    assert fill(tmp_path).filled == 0


@pytest.mark.skipif(not shutil.which("patch"), reason="patch is not on PATH")
@pytest.mark.parametrize(("name", "page"), [("a.rst", RST), ("a.md", MYST)], ids=["rst", "myst"])
def test_patch_applies_a_diff_that_adds_lines(tmp_path, name, page):
    write_files(tmp_path, {name: unfilled(page), "copy": unfilled(page), "a.png": ""})
    diff = fill(tmp_path).diff
    applied = subprocess.run(
        ["patch", "--fuzz=0", tmp_path / "copy"], input=diff, text=True, capture_output=True
    )
    assert (applied.returncode, "offset" in applied.stdout) == (0, False)
    assert (tmp_path / "copy").read_text() == (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("name", "page", "expected"),
    [
        ("a.md", "![](a.png)", '![R&#38;D & "caf&#233;" &#123;&#123;a_b&#125;&#125; &#92;](a.png)'),
        (
            "a.md",
            '{{< figure src="a.png" >}}',
            """{{< figure alt="R&D & 'café' ((a_b)) /" src="a.png" >}}""",
        ),
        ("a.rst", ".. image:: a.png", '.. image:: a.png\n   :alt: R&D & "café" {{a_b}} \\'),
        (
            "a.md",
            ":::{image} a.png\n:::",
            ':::{image} a.png\n:alt: "R&D & \\"café\\" {{a_b}} \\\\"\n:::',
        ),
    ],
    ids=["markdown", "shortcode", "rst", "myst"],
)
def test_the_text_is_escaped_as_its_syntax_needs(tmp_path, name, page, expected):
    write_files(tmp_path, {name: page, "a.png": ""})
    fill(tmp_path, 'R&D & "café" {{a_b}} \\')
    assert (tmp_path / name).read_text("utf-8") == expected


UNCLOSED = [
    *("{{ ", "{% ", "{{< a ", "{{</* ", "{# ", "<% ", "{% highlight %}", "{/* ", "/* ", "<!-- "),
    *("<img ", '<img a="', "<img a={", "<Image", "![[", "![](", "![](a ", "[^", "!!! a\n", "<p\n"),
    *("```{note}\n", ":::{image} a\n", ":::{image} a\n---\n", "```{eval-rst}\n", "{`", " ", "\n"),
    *(".. image:: a\n", "| .. image:: a ", "a::\n", "* ", ".. |", "<a lang=de>", "<a markdown "),
]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".html", ".md", ".mdx", ".rst", ".vue"])
def test_time_grows_linearly_with_the_page(suffix):
    def seconds(text):
        """timeit holds off the garbage collector, whose pauses grow with all that is imported."""
        site = Site("Jekyll")
        return timeit(lambda: SYNTAXES[suffix](text, site), timer=time.process_time, number=1)

    too_slow = [
        (start, piece)
        for start in ("", "---\na: ")
        for piece in UNCLOSED
        if seconds(start + piece * 8000) > 24 * seconds(start + piece * 1000) + 0.1
    ]
    assert too_slow == []


def test_brackets_that_are_no_image_leave_no_mark_in_the_prose():
    prose = SYNTAXES[".md"]("See ![][nope] here.", Site()).prose
    assert re.findall(r"\w+", prose) == ["See", "nope", "here"]
