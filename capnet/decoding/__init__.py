"""From a model's next-word probabilities to whole captions."""

from capnet.decoding.beam import Guide, Search, search
from capnet.decoding.steering import Steering
from capnet.decoding.stepper import Hypothesis
from capnet.model.config import DecodingOptions

__all__ = ["DecodingOptions", "Guide", "Hypothesis", "Search", "Steering", "search"]
