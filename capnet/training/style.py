"""Taking a run's lengths, punctuation and capitals from its captions."""

import logging
from collections.abc import Container, Sequence

import numpy as np

from capnet.model.config import DecodingOptions
from capnet.text import style
from capnet.text.tokens import MAX_CAPTION_WORDS, Tokenizer
from capnet.training.config import Config

log = logging.getLogger(__name__)

_MOSTLY = 0.7  # the share of captions that makes a habit
_LONG = 20  # tokens in the median caption
_REPEATS = 4  # a long caption may have three words twice, as in "is wearing a", but not four


def styled_tokenizer(
    tokenizer: Tokenizer, captions: Sequence[str], known: Container[str]
) -> Tokenizer:
    """An earlier model's punctuation and spellings stay, since its words were learnt with them."""
    with_marks = tokenizer.model_copy(update={"punctuation": True})
    has_inner_mark = [not style.MARKS.isdisjoint(with_marks(text)[:-1]) for text in captions]
    spellings = [*tokenizer.spellings, *style.find_spellings(captions, known)]
    return tokenizer.model_copy(
        update={
            "punctuation": tokenizer.punctuation or bool(np.mean(has_inner_mark) > 0.5),
            "spellings": tuple({spelling.lower(): spelling for spelling in spellings}.values()),
            "capitals": bool(np.mean([text[0].isupper() for text in captions]) > _MOSTLY),
            "full_stop": bool(np.mean([text.endswith(".") for text in captions]) > _MOSTLY),
        }
    )


def with_room_for(
    settings: Config,
    decoding: DecodingOptions,
    tokenizer: Tokenizer,
    groups: Sequence[Sequence[str]],
) -> Config:
    """`settings` with longer captions, if most would be cut and the config sets no limit."""
    limit, captions = settings.text.max_length, [text for group in groups for text in group]
    if "max_length" in settings.text.model_fields_set:
        return settings
    if sum(len(tokenizer(caption)) > limit for caption in captions) <= len(captions) / 2:
        return settings
    settings = with_lengths(settings, decoding, tokenizer, captions)
    message = "text.max_length is raised to %d, since most captions have over %d words"
    log.info(message, settings.text.max_length, limit)
    return settings


def with_lengths(
    settings: Config, decoding: DecodingOptions, tokenizer: Tokenizer, captions: Sequence[str]
) -> Config:
    """`settings` with room for `captions`. `decoding` is the earlier model's. Set keys stay."""
    lengths = [len(tokenizer(caption)) for caption in captions]
    short, median, long = (int(n) for n in np.percentile(lengths, [10, 50, 95], method="lower"))
    most = min(max(lengths), MAX_CAPTION_WORDS)
    text = {"max_length": max(most, settings.text.max_length)}
    search = {"max_length": max(decoding.max_length, min(long + 5, MAX_CAPTION_WORDS))}
    if median > _LONG:  # the search favours short captions, and ends a long one too soon
        search |= {"min_length": short, "no_repeat_ngram": _REPEATS}
        log.info("captions of about %d words: the model will write %d or more", median, short)
    search |= settings.decoding.model_dump(exclude_unset=True)
    if search.get("min_length", 0) > search["max_length"]:
        search["min_length"] = 0
    return settings.model_copy(
        update={
            "text": settings.text.model_copy(
                update=text | settings.text.model_dump(exclude_unset=True)
            ),
            "decoding": DecodingOptions.checked(search),
        }
    )
