"""Finding photos by what they show."""

from capnet.search.library import Library

__all__ = ["Library"]
