"""The commands under `capnet news`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import capnet
from capnet.cli.arguments import given, only
from capnet.errors import CapnetError
from capnet.outputs.lines import as_json, tab_separated
from capnet.photos.find import find_photos, is_photo_name
from capnet.photos.tally import Tally
from capnet.runtime.progress import around_bars

if TYPE_CHECKING:
    from capnet.news.captioner import NewsCaption

_CORPUS_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")


def train(arguments: Namespace) -> int:
    """Adapt the article method to a corpus, and train Feng and Lapata's captioners on it."""
    result = capnet.train_news(**given(arguments))
    print(f"{result.folder}: {', '.join(result.methods)}")
    return int(result.skipped > 0)


def caption(arguments: Namespace) -> int:
    """Caption photos from their article, or every record of a corpus file."""
    *photos, last = arguments.files
    captioner = capnet.NewsCaptioner.load(**only(arguments, "model", "device", "no_cache"))
    options = only(arguments, "method", "n_best", "max_words")
    if not photos and Path(last).suffix.lower() in _CORPUS_SUFFIXES:
        if arguments.who:
            raise CapnetError(f"{last}: `who` is for the photos of one story, not a corpus file")
        columns = only(arguments, "image_column", "caption_column")
        results = captioner.caption_corpus(last, **options, **columns)
    else:
        article = Path(last) if photos and not is_photo_name(last) else None
        paths = find_photos(photos if article else arguments.files)
        results = iter(captioner.caption_story(paths, article, **options, who=arguments.who))
    tally = Tally()
    for result in tally.successes(results, "captioning"):
        with around_bars():
            print(news_lines(result, arguments.format, arguments.sources), end="", flush=True)
    if not tally.done:
        raise CapnetError(f"no photos in {', '.join(arguments.files)}")
    return tally.status


def news_lines(caption: "NewsCaption", format_name: str, sources: bool) -> str:
    ranked = (caption, *caption.alternatives)
    if format_name == "text":
        rows = [(option.text, *option.sources) if sources else (option.text,) for option in ranked]
        return "".join(tab_separated(caption.image, *row) for row in rows)
    best, *others = map(_fields, ranked)
    record = {"image": caption.image, **best, "method": caption.method}
    extras = {"keywords": caption.keywords, "alternatives": others}
    return as_json(record | {name: value for name, value in extras.items() if value}) + "\n"


def _fields(caption: "NewsCaption") -> dict[str, object]:
    fields: dict[str, object] = {"caption": caption.text, "sources": caption.sources}
    if caption.guess:
        fields["guess"] = True
    return fields
