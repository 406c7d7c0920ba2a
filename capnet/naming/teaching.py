"""From a user's lists and folders of example photos to what is learnt, through the cache."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import torch

from capnet.errors import CapnetError, PhotoError
from capnet.features.photos import Encoded, Extractor
from capnet.features.texts import TextEmbedder
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.model.parts import unit_vectors
from capnet.naming.taught import Examples, Learnt, summarise
from capnet.photos.find import find_photos
from capnet.photos.load import Photo
from capnet.photos.memory import AnyPhoto, as_photos
from capnet.runtime.progress import progress
from capnet.runtime.workers import on_one_core
from capnet.storage.files import user_path
from capnet.text.english import article_for
from capnet.text.name_files import ListedName, check_name_count, checked_name, read_name_list
from capnet.text.name_grammar import ARTICLES

log = logging.getLogger(__name__)

_Source = str | os.PathLike[str] | Mapping[str, AnyPhoto | Iterable[AnyPhoto]]
NameSources = _Source | Iterable[_Source]

_FEWEST_TO_SHOW = 200  # example photos, for a progress bar


class Lessons(NamedTuple):
    listed: list[ListedName]
    photos: dict[str, list[Photo | PhotoError]]  # the examples of each name


def teach(
    network: OpenVocabularyModel, extractor: Extractor, lessons: Lessons, only_names: bool
) -> Learnt:
    listed, photos = lessons
    # A described name has a vector for itself and one for its description; either may match.
    prompts = [(name, text) for name in listed for text in (name.text, name.description) if text]
    vectors = torch.zeros(0, len(network.image.mean))
    if prompts:
        embed = TextEmbedder(extractor.encoder, need_cache=False)
        vectors = embed([_prompt(text) for _, text in prompts])
    examples = list(_summaries(network, extractor, photos))
    if not (examples or listed):
        raise CapnetError("`names`: no example photo could be read")
    return Learnt(examples, [name for name, _ in prompts], vectors, only_names)


def read_lessons(sources: NameSources) -> Lessons:
    is_single = isinstance(sources, str | os.PathLike | Mapping)
    listed: list[ListedName] = []
    photos: dict[str, list[Photo | PhotoError]] = {}
    for source in sources if isinstance(sources, Iterable) and not is_single else [sources]:
        if isinstance(source, Mapping):
            for name, given in source.items():
                found = list(find_photos(as_photos(given)))
                if not found:
                    raise CapnetError(f"`names`: {name!r} has no example photo")
                photos.setdefault(checked_name(name, "`names`"), []).extend(found)
        elif not isinstance(source, str | os.PathLike):
            wanted = "a file, a folder, or a mapping from names to photos"
            raise CapnetError(f"`names` is {source!r:.60}, but should be {wanted}")
        elif user_path(source).is_dir():
            for name, photo in _examples_under(user_path(source)):
                photos.setdefault(name, []).append(photo)
        else:
            listed += read_name_list(user_path(source))
        check_name_count(len(listed) + len(photos), "`names`")
    if not (listed or photos):
        raise CapnetError("`names` is empty")
    return Lessons(list(dict.fromkeys(listed)), photos)


def _examples_under(folder: Path) -> list[tuple[str, Photo | PhotoError]]:
    examples: list[tuple[str, Photo | PhotoError]] = []
    loose = 0
    for photo in find_photos([folder]):
        if isinstance(photo, PhotoError):
            log.warning("skipped %s", photo)
        elif isinstance(photo, Path) and photo.parent != folder:
            top = photo.relative_to(folder).parts[0]
            examples.append((checked_name(top, str(folder / top)), photo))
        else:
            loose += 1
    if not examples:
        raise CapnetError(
            f"{folder}: no sub-folder has photos. Put a few photos of each thing in a sub-folder "
            f"with its name, such as {folder / 'Rex'}"
        )
    if loose:
        log.warning("%s: %d photo(s) are in no sub-folder, and teach no name", folder, loose)
    return examples


def _summaries(
    network: OpenVocabularyModel, extractor: Extractor, photos: dict[str, list[Photo | PhotoError]]
) -> Iterator[Examples]:
    total = sum(map(len, photos.values()))
    results: Iterable[Encoded | PhotoError] = extractor.each(chain(*photos.values()))
    if total >= _FEWEST_TO_SHOW:
        results = progress(results, "encoding examples", "photo", total)
    remaining, device = iter(results), extractor.encoder.device
    for name, given in photos.items():
        vectors = []
        for result in islice(remaining, len(given)):
            if isinstance(result, PhotoError):
                log.warning("skipped %s", result)
            else:
                vectors.append(unit_vectors(extractor.stack([result])))
        if not vectors:
            log.warning("%r is not taught: none of its photos could be read", name)
            continue
        examples = on_one_core(device, summarise, network, name, torch.cat(vectors)).result()
        if examples.show_a_person:
            log.warning(
                "the examples of %r mainly show a person. capnet does not recognise faces, and "
                "will give this name to others in like clothes and places",
                name,
            )
        yield examples


def _prompt(text: str) -> str:
    has_article = text.split()[0].lower() in ARTICLES
    return f"a photo of {text if has_article else f'{article_for(text)} {text}'}".lower()
