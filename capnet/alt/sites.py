"""Which generator builds a page, and what its configuration says about folders and language."""

import json
import logging
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from capnet.errors import CapnetError, reason
from capnet.storage.files import read_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Site:
    """The defaults are for pages that no generator builds."""

    generator: str = ""
    folder: Path = Path()  # absolute, as are the others
    roots: tuple[Path, ...] = ()  # whose files are served from the site's top
    built: tuple[Path, ...] = ()  # written by the generator, or installed for it
    url: str = ""  # of the site's top, with or without the host
    language: str = ""
    translations: Mapping[Path, str] = field(default_factory=dict)  # each folder's language
    variables: Mapping[str, Any] = field(default_factory=dict)  # Liquid's `site`


class Sites:
    def __init__(self) -> None:
        self._by_folder: dict[Path, Site] = {}

    def around(self, folder: Path) -> Site:
        """The site whose configuration is nearest at or above `folder`, in its repository."""
        folder = Path(os.path.abspath(folder))
        if folder not in self._by_folder:
            site = next(filter(None, (read(folder) for read in _GENERATORS)), None)
            if site is None:
                is_top = folder == folder.parent or os.path.exists(folder / ".git")
                site = Site() if is_top else self.around(folder.parent)
            self._by_folder[folder] = site
        return self._by_folder[folder]


def _jekyll(folder: Path) -> Site | None:
    if not (file := _first_file(folder, "_config.yml", "_config.yaml", "_config.toml")):
        return None
    config = _settings(file)
    return Site(
        "Jekyll",
        folder,
        roots=(folder / _text(config, "source"),),
        built=(folder / (_text(config, "destination") or "_site"), folder / "vendor/bundle"),
        url=_text(config, "url").rstrip("/") + "/" + _text(config, "baseurl").lstrip("/"),
        language=_text(config, "lang") or _text(config, "locale"),
        variables=config,
    )


def _hugo(folder: Path) -> Site | None:
    suffixes = ("toml", "yaml", "yml", "json")
    stems = ["hugo", "config/_default/hugo", "config/_default/config"]
    if os.path.isdir(folder / "content"):  # many programs have a config.toml
        stems.append("config")
    names = (f"{stem}.{suffix}" for stem in stems for suffix in suffixes)
    if not (file := _first_file(folder, *names)):
        return None
    config = _settings(file)
    languages = config.get("languages")
    if apart := _first_file(folder, *(f"config/_default/languages.{s}" for s in suffixes)):
        languages = _settings(apart)
    translations = {
        folder / content: str(language)
        for language in (languages if isinstance(languages, dict) else ())
        if (content := _text(languages, language, "contentdir"))
    }
    static = _texts(config, "staticdir") or ["static"]
    content, assets = _text(config, "contentdir"), _text(config, "assetdir")
    roots = [folder / name for name in (*static, assets or "assets", content or "content")]
    keys = ("defaultcontentlanguage", "locale", "languagecode")
    return Site(
        "Hugo",
        folder,
        roots=(*roots, *translations, *sorted(folder.glob("themes/*/static"))),
        built=(folder / (_text(config, "publishdir") or "public"), folder / "resources/_gen"),
        url=_text(config, "baseurl"),
        language=next(filter(None, (_text(config, key) for key in keys)), ""),
        translations=translations,
    )


def _mkdocs(folder: Path) -> Site | None:
    if not (file := _first_file(folder, "mkdocs.yml", "mkdocs.yaml")):
        return None
    config = _settings(file)
    return Site(
        "MkDocs",
        folder,
        roots=(folder / (_text(config, "docs_dir") or "docs"),),
        built=(folder / (_text(config, "site_dir") or "site"),),
        url=_text(config, "site_url"),
        language=_text(config, "theme", "language") or _text(config, "theme", "locale"),
    )


def _docusaurus(folder: Path) -> Site | None:
    names = (f"docusaurus.config.{suffix}" for suffix in ("js", "ts", "mjs", "cjs", "mts"))
    if not (file := _first_file(folder, *names)):
        return None
    config = _settings(file)
    return Site(
        "Docusaurus",
        folder,
        roots=tuple(folder / name for name in config.get("staticDirectories", ["static"])),
        built=(folder / "build",),
        url=_text(config, "url").rstrip("/") + _text(config, "baseUrl"),
        language=_text(config, "defaultLocale"),
        translations={locale: locale.name for locale in folder.glob("i18n/*")},
    )


def _sphinx(folder: Path) -> Site | None:
    file = _first_file(folder, "conf.py")
    if not (file and _first_file(folder, "index.rst", "index.md", "contents.rst")):
        return None
    language = _text(_settings(file), "language")
    return Site("Sphinx", folder, roots=(folder,), built=(folder / "_build",), language=language)


_GENERATORS = (_docusaurus, _mkdocs, _hugo, _sphinx, _jekyll)  # the first that fits wins


def _first_file(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)


def _settings(file: Path) -> dict[str, Any]:
    """The top keys of a data file are put in lower case, since Hugo takes any case."""
    try:
        text = read_text(file)
        if file.suffix == ".toml":
            config = tomllib.loads(text)
        elif file.suffix == ".json":
            config = json.loads(text)
        elif file.suffix in (".yml", ".yaml"):
            config = yaml.load(text, yaml.BaseLoader)  # only text, lists and mappings, for any tag
        else:
            return _assignments(text)
    except (CapnetError, ValueError, RecursionError, yaml.YAMLError) as error:
        cause = reason(error).removeprefix(f"{file}: ")
        if mark := getattr(error, "problem_mark", None):
            cause = f"not valid YAML at line {mark.line + 1}"
        log.warning("%s: %s; going by the generator's defaults", file, cause)
        return {}
    return {str(k).lower(): v for k, v in config.items()} if isinstance(config, dict) else {}


def _assignments(script: str) -> dict[str, list[str]]:
    """The strings that a script first gives each name. The script is not run."""
    code = re.sub(r"(?m)^[ \t]*+(#|//).*", "", script)
    pairs = re.findall(r"""\b(\w++) *+[:=] *+(\[[^\[\]]*+\]|"[^"\n]*+"|'[^'\n]*+')""", code)
    return {name: re.findall(r"""["']([^"']*)["']""", value) for name, value in reversed(pairs)}


def _texts(config: Any, *keys: str) -> list[str]:
    """The strings under a chain of keys. A configuration may hold anything."""
    for key in keys:
        items = config.items() if isinstance(config, dict) else ()
        config = next((value for name, value in items if str(name).lower() == key.lower()), None)
    values = config if isinstance(config, list) else [config]
    return [value for value in values if isinstance(value, str) and value not in ("null", "~")]


def _text(config: Any, *keys: str) -> str:
    return next(iter(_texts(config, *keys)), "")
