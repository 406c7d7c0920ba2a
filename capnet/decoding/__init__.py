"""From a model's next-word probabilities to whole captions."""

from capnet.decoding.beam import search, trace
from capnet.decoding.options import DecodingOptions, Hypothesis
from capnet.decoding.steering import Steering

__all__ = ["DecodingOptions", "Hypothesis", "Steering", "search", "trace"]
