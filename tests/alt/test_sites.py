"""Where each generator keeps an address's file, and how it says what language a page is in."""

import re

import pytest

from tests.alt.support import fill, write_files

JEKYLL = {"_config.yml": "url: https://me.example\nbaseurl: /blog\nimages: /assets/img"}
HUGO = {"hugo.toml": 'baseURL = "https://me.example/blog/"'}
MKDOCS = {"mkdocs.yml": "a: !!python/name:a.b\nsite_url: !ENV [A, 'https://me.example/']"}
DOCUSAURUS = {"docusaurus.config.js": "export default {\n// baseUrl: '/a/',\nbaseUrl: '/blog/'}"}
SPHINX = {"doc/conf.py": "", "doc/index.rst": ""}


@pytest.mark.parametrize(
    ("site", "page", "text", "image"),
    [
        (JEKYLL, "_posts/a.md", "![](/blog/assets/a.png)", "assets/a.png"),
        (JEKYLL, "_posts/a.md", "![](https://me.example/blog/a.png)", "a.png"),
        (JEKYLL, "_posts/a.md", "![]({{ site.images }}/a.png)", "assets/img/a.png"),
        ({"_config.yml": "source: src"}, "src/b/a.md", "![](/a.png)", "src/a.png"),
        (HUGO, "content/b/a.md", "![](/img/a.png)", "static/img/a.png"),
        (HUGO, "content/b/a.md", "![](/blog/a.png)", "themes/t/static/a.png"),
        (HUGO, "content/b/a.md", "![](../../img/a.png)", "static/img/a.png"),
        (HUGO, "content/b/a.md", "![](a.png)", "content/b/a/a.png"),
        (HUGO, "content/b/index.md", "![](a.png)", "content/b/a.png"),
        (HUGO, "content/a.md", '{{< figure src="img/a.png" >}}', "assets/img/a.png"),
        ({"config.yaml": "staticDir: [s, t]"}, "content/a.md", "![](/a.png)", "t/a.png"),
        (MKDOCS, "docs/b/a.md", "![](/a.png)", "docs/a.png"),
        (MKDOCS | {"docs/b/a.png": ""}, "docs/b/a.md", "![](../a.png)", "docs/a.png"),
        (MKDOCS | {"docs/a.png": ""}, "docs/b/a.md", '<img src="../a.png">', "docs/b/a.png"),
        ({"mkdocs.yml": "docs_dir: d"}, "d/b/a.md", "![](/a.png)", "d/a.png"),
        (DOCUSAURUS, "docs/a.md", "![](/img/a.png)", "static/img/a.png"),
        (DOCUSAURUS, "docs/a.md", "![](pathname:///blog/a.png)", "static/a.png"),
        (DOCUSAURUS, "docs/a.md", "<img src={require('@site/b/a.png').default} />", "b/a.png"),
        ({"docusaurus.config.ts": "staticDirectories: ['p']"}, "a.mdx", "![](/a.png)", "p/a.png"),
        (SPHINX, "doc/b/a.rst", ".. image:: /img/a.*", "doc/img/a.png"),
    ],
)
def test_an_address_leads_to_the_file_that_the_generator_serves(tmp_path, site, page, text, image):
    write_files(tmp_path, site | {page: text, image: ""})
    fill(tmp_path, None, pages=[tmp_path / page])
    written = re.search(r'(?:\[|alt="|:alt: )([\w ]+\.png)', (tmp_path / page).read_text())
    assert written[1] == image.replace("/", " ")


def test_root_comes_before_the_generators_folders(tmp_path):
    write_files(tmp_path, HUGO | {"a.md": "![](/a.png)", "static/a.png": "", "mine/a.png": ""})
    fill(tmp_path, None, root=tmp_path / "mine")
    assert (tmp_path / "a.md").read_text() == "![mine a.png](/a.png)"


def test_a_configuration_above_the_repository_is_not_the_sites(tmp_path):
    files = {"_config.yml": "lang: de", "b/.git/HEAD": "", "b/a.md": "![](a.png)", "b/a.png": ""}
    write_files(tmp_path, files)
    assert fill(tmp_path / "b").filled == 1


@pytest.mark.parametrize(
    ("site", "built"),
    [
        (JEKYLL, "_site"),
        (HUGO, "public"),
        (MKDOCS, "site"),
        (DOCUSAURUS, "build"),
        (SPHINX, "doc/_build"),
    ],
)
def test_a_generators_output_is_done_only_when_it_is_given(tmp_path, site, built):
    files = {"a.md": "", f"{built}/a.html": "<img src=/a.png>", f"{built}/a.png": ""}
    write_files(tmp_path, site | files)
    assert (fill(tmp_path).missing, fill(tmp_path / built).filled) == (0, 1)


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        ({"_config.yml": "a: b\nc: d: e"}, "_config.yml: not valid YAML at line 2"),
        ({"hugo.toml": "a ="}, "hugo.toml: Invalid value"),
        ({"mkdocs.yml": "- a list"}, ""),
        ({"hugo.json": '{"languages": [1], "staticDir": 2, "baseURL": {}}'}, ""),
    ],
)
def test_an_odd_configuration_stops_nothing(tmp_path, caplog, config, warning):
    write_files(tmp_path, config | {"a.md": "![](/a.png)", "a.png": ""})
    assert fill(tmp_path).filled == 1
    assert warning in caplog.text


GERMAN = (
    "Unsere Katze schläft den ganzen Tag auf dem Sofa und frisst nur am Abend. Wenn es regnet, "
    "sitzt sie am Fenster und schaut den Vögeln zu, die im Garten nach Futter suchen."
)
TERSE = (
    "Nikon D750, Sigma 35mm. Lisbon, Porto, Coimbra, Braga. Street photography, night markets, "
    "harbour views, old trams. Prints available. Contact details below. Updated weekly."
)


@pytest.mark.parametrize(
    ("site", "page", "text", "language"),
    [
        ({}, "a.md", "---\nlang: de\n---\n", "de"),
        ({}, "a.md", "---\nlanguage: go\n---\n", None),
        ({}, "a.md", GERMAN, "de"),
        ({}, "a.md", "我们的猫整天睡在沙发上，只在晚上吃东西。" * 3, "zh"),
        ({}, "a.md", f"---\nlang: en\n---\n{GERMAN}", None),
        ({}, "a.md", f"```\n{GERMAN}\n```", None),
        ({}, "a.md", TERSE, None),
        ({}, "install.sh.md", "", None),
        ({"_config.yml": "lang: pt-BR"}, "a.md", "", "pt-BR"),
        ({"_config.yml": "locale: en_US"}, "a.md", "", None),
        ({"hugo.toml": 'languageCode = "fr"'}, "a.md", "", "fr"),
        ({"hugo.toml": 'defaultContentLanguage = "fr"'}, "a.en.md", "", None),
        (HUGO, "a.fr.md", "", "fr"),
        (HUGO, "node.js.md", "", None),
        ({"hugo.toml": '[languages.nl]\ncontentDir = "dutch"'}, "dutch/a.md", "", "nl"),
        ({"mkdocs.yml": "theme:\n  language: ja"}, "a.md", "", "ja"),
        ({"docusaurus.config.js": "i18n: {defaultLocale: 'ko'}"}, "a.md", "", "ko"),
        (DOCUSAURUS, "i18n/es/docs/a.md", "", "es"),
        (SPHINX | {"doc/conf.py": "language = 'it'"}, "doc/a.md", "", "it"),
    ],
)
def test_a_page_in_another_language_is_named(tmp_path, caplog, site, page, text, language):
    write_files(tmp_path, site | {page: f"{text}\n\n![](/a.png)", "a.png": ""})
    assert fill(tmp_path).filled == int(language is None)
    named = re.findall("language is '(.*)', and captions are in English", caplog.text)
    assert named == ([language] if language else [])
