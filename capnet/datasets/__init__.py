"""Reading photos' captions as people store them."""

from capnet.datasets.dataset import Dataset, Example, load_dataset

__all__ = ["Dataset", "Example", "load_dataset"]
