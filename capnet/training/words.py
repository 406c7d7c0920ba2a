"""A run's words: its vocabulary, and the lengths, punctuation and capitals of its captions."""

import logging
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import chain

import numpy as np

from capnet.datasets import Example
from capnet.errors import CapnetError
from capnet.model.config import DecodingOptions
from capnet.text import style
from capnet.text.names import shipped_names
from capnet.text.tokens import MAX_CAPTION_WORDS, Tokenizer, has_unspaced
from capnet.text.vocabulary import Vocabulary
from capnet.training.config import Config, TextConfig
from capnet.training.context import Run

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.05  # of the running words
_FEWEST_PHOTOS_OF_A_NAME = 8
_MOSTLY = 0.7  # the model writes capitals or full stops if this share of the captions has them
_LONG = 20  # tokens in the median caption
_REPEATS = 4  # a long caption may have three words twice, as in "is wearing a", but not four


def learn_words(run: Run) -> tuple[Vocabulary, Config]:
    """The vocabulary, and the run's settings with the lengths that the captions need."""
    settings, sources, base = run.settings, run.sources, run.base
    examples = [example for example, _ in sources.training_photos]
    groups: list[Sequence[str]] = [example.captions for example in examples]
    for source in sources.texts:
        groups += source.groups if settings.training.language_epochs else source.standing_in
    known, decoding = _known_words(run), (base or settings).decoding
    if settings.finetune.follow_style:
        captions = [caption for example in examples for caption in example.captions]
        tokenizer = _styled_tokenizer(known.tokenizer, captions, known)
        known = Vocabulary(known.learnt_words, tokenizer, known.names)
        settings = _with_lengths(settings, decoding, tokenizer, captions)
    else:
        settings = _with_room_for(settings, decoding, known.tokenizer, groups)
    stay_open = set() if base else _rare_names(known, examples)
    return grow_vocabulary(known, chain.from_iterable(groups), settings.text, stay_open), settings


def grow_vocabulary(
    known: Vocabulary, captions: Iterable[str], text: TextConfig, stay_open: Container[str] = ()
) -> Vocabulary:
    """`known` and the training captions' words, with a threshold that suits their number."""
    counts: Counter[str] = Counter()
    for caption in captions:
        words = known.tokenize(caption)[: text.max_length]
        # "hydrant" is a word too, for steering, though captions have it only in "fire hydrant".
        parts = [part for word in words if " " in word for part in word.split()]
        counts.update("a" if word == "an" and known.names else word for word in words + parts)
    if not counts:
        raise CapnetError("the training captions hold no words")
    counts = Counter({word: count for word, count in counts.items() if word not in stay_open})
    new = Counter(count for word, count in counts.items() if word not in known)
    min_count, unknown = text.min_count, 0
    for count in sorted(count for count in new if count < text.min_count):
        unknown += count * new[count]
        if unknown > _MOST_UNKNOWN * counts.total():
            min_count = count
            log.info("text.min_count is lowered to %d, or too many words would be unknown", count)
            break
    return known.extended(counts, min_count)


def _known_words(run: Run) -> Vocabulary:
    """An earlier model also keeps its way of cutting text, unless the config sets another."""
    names = shipped_names()[0] if run.settings.model.open_vocabulary else None
    known = run.base.vocabulary if run.base else Vocabulary([], names=names)
    chosen = run.settings.text.model_dump(include=set(Tokenizer.model_fields), exclude_unset=True)
    # The older way stays for a run that began with it, and for words that were cut by it.
    if run.checkpoint.cuts_unspaced and not any(map(has_unspaced, known.words)):
        chosen.setdefault("always_cut_unspaced", True)
    return Vocabulary(known.learnt_words, known.tokenizer.model_copy(update=chosen), known.names)


def _rare_names(vocabulary: Vocabulary, examples: Sequence[Example]) -> set[str]:
    """The names that too few photos show for the model to learn them from those photos."""
    if not vocabulary.names:
        return set()
    photos = Counter(
        word
        for example in examples
        for word in {word for caption in example.captions for word in vocabulary.tokenize(caption)}
    )
    return {form for form in vocabulary.names.forms if photos[form] < _FEWEST_PHOTOS_OF_A_NAME}


def _styled_tokenizer(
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


def _with_room_for(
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
    settings = _with_lengths(settings, decoding, tokenizer, captions)
    message = "text.max_length is raised to %d, since most captions have over %d words"
    log.info(message, settings.text.max_length, limit)
    return settings


def _with_lengths(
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
