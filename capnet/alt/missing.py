"""An image that lacks alt text, and the notations in which the text is added."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Notation:
    write: Callable[[str], str]  # from plain text to what is inserted
    has_entities: bool  # whether `&#233;` is read as a letter there


@dataclass(frozen=True)
class MissingAlt:
    offset: int  # where the text goes; or, with an obstacle, where the image is
    source: str
    notation: Notation | None = None
    obstacle: str = ""  # why there is no notation
    language: str = ""  # as declared by the image's element, or one around it


@dataclass(frozen=True)
class Findings:
    """What a syntax reads in one page."""

    images: list[MissingAlt]
    prose: str = ""  # the page's words, without code

    def images_from(self, start: int) -> list[MissingAlt]:
        """With their offsets in the whole page, if only a part from `start` on was read."""
        return [replace(image, offset=start + image.offset) for image in self.images]


def as_control(image: MissingAlt) -> MissingAlt:
    """For an image that is all that a link or a button holds."""
    obstacle = "all that a link or button holds, so its alt text must say what that does"
    return replace(image, notation=None, obstacle=obstacle)


def _as_entities(characters: str, text: str) -> str:
    return re.sub(characters, lambda match: f"&#{ord(match[0])};", text)


def _attribute(text: str) -> str:
    # Braces would start a template's code, a bar end a table's cell, and a backtick start code.
    return f' alt="{_as_entities("[{}|`]", html.escape(text))}"'


def _in_brackets(text: str) -> str:
    # Dialects differ on what a backslash escapes, but all read entities.
    return _as_entities(r"[\\`*\[\]<>|~{}$]|&(?! )|(?<![^\W_])_|_(?![^\W_])", text)


def _shortcode_argument(text: str) -> str:
    # Hugo's strings have no entities, and lose their backslashes.
    return ' alt="' + text.translate(str.maketrans('"\\{}', "'/()")) + '"'


ATTRIBUTE = Notation(_attribute, has_entities=True)
BRACKETS = Notation(_in_brackets, has_entities=True)
SHORTCODE_ARGUMENT = Notation(_shortcode_argument, has_entities=False)
