"""The networks that turn an image vector and the words so far into the next word."""

from collections.abc import Callable

from capnet.model.base import CaptionModel, ImageContext, Merged, RowLayout
from capnet.model.config import ModelConfig
from capnet.model.gated import GatedModel
from capnet.model.inject import InjectModel
from capnet.model.merge import ConcatenatingModel
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.text.vocabulary import Vocabulary

__all__ = ["CaptionModel", "ImageContext", "Merged", "ModelConfig", "RowLayout", "build_model"]

_ARCHITECTURES: dict[str, Callable[[ModelConfig, int, int], CaptionModel]] = {
    "merge": ConcatenatingModel,
    "gated": GatedModel,
    "inject": InjectModel,
}


def build_model(
    config: ModelConfig, vocabulary: Vocabulary | int, encoder_dim: int
) -> CaptionModel:
    """A model without an open vocabulary needs only the number of tokens."""
    if config.open_vocabulary and isinstance(vocabulary, Vocabulary):
        return OpenVocabularyModel(config, vocabulary, encoder_dim)
    tokens = vocabulary if isinstance(vocabulary, int) else len(vocabulary)
    return _ARCHITECTURES[config.architecture](config, tokens, encoder_dim)
