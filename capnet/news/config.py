"""The settings of a news run. Where a key holds a list, dev chooses from it."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from capnet.encoders import EncoderConfig
from capnet.model.config import MAX_BEAM
from capnet.model.folder import CONFIG_FILE
from capnet.storage.files import parse_json, read_bytes
from capnet.storage.settings import Settings

T = TypeVar("T")

ARTICLE_METHODS = ("nearest", "article")  # the first is the plain baseline
MODEL_KIND = "news-model"


def is_news_model(folder: Path) -> bool:
    path = folder / CONFIG_FILE
    content = parse_json(read_bytes(path), path) if path.is_file() else None
    return isinstance(content, dict) and content.get("format") == f"capnet-{MODEL_KIND}"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Grid = Annotated[tuple[T, ...], BeforeValidator(_listed), Field(min_length=1)]
TopicCount = Annotated[int, Field(ge=1, le=10_000)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Length = Annotated[int, Field(ge=1, le=50)]


class VisualConfig(Settings):
    source: Literal["sift", "encoder"] = "sift"
    clusters: int = Field(default=750, ge=1)
    sift_points: int = Field(default=150, ge=1)
    encoder_terms: int = Field(default=20, ge=1)  # the clusters nearest to the encoder's vector


class TopicsConfig(Settings):
    count: Grid[TopicCount] = (50, 200)
    neighbour_weight: Grid[Fraction] = (0.25, 1.0)
    keywords: int = Field(default=15, ge=1)
    min_count: int = Field(default=5, ge=1)
    iterations: int = Field(default=200, ge=1)


class AbstractiveConfig(Settings):
    extra_text: str | None = None
    word_equation: Literal[7, 8] = 8
    beta: Grid[Fraction] = (0.5, 0.7, 0.9)
    length: Grid[Length] = tuple(range(5, 15))
    length_sigma: float = Field(default=0.25, ge=0.01)
    beam: int = Field(default=500, ge=1, le=MAX_BEAM)
    sentences: int = Field(default=10, ge=1)
    max_phrases: int = Field(default=5, ge=1)


class ArticleConfig(Settings):
    stories: int = Field(default=100, ge=0)  # the most to adapt to; 0 keeps the shipped weights
    from_shipped: bool = True  # start from those weights, not from zero


class NewsConfig(Settings):
    seed: int = Field(default=0, ge=0, lt=2**32)
    visual: VisualConfig = VisualConfig()
    encoder: EncoderConfig = EncoderConfig()  # used with visual.source: encoder
    topics: TopicsConfig = TopicsConfig()
    abstractive: AbstractiveConfig = AbstractiveConfig()
    article: ArticleConfig = ArticleConfig()


class Realisation(Settings):
    beta: Fraction
    length: Length


class Tuned(Settings):
    """The values chosen on dev. The number of topics is the size of the topic model."""

    neighbour_weight: Fraction
    words: Realisation | None = None
    phrases: Realisation | None = None
