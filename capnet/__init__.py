"""capnet: an image captioner that you can train and run on your own machine.

`__all__` is the public surface. Its names are imported on first use, because torch is slow to load.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capnet.captioner import Captioner as Captioner
    from capnet.captions import Caption as Caption
    from capnet.datasets import load_dataset as load_dataset
    from capnet.errors import CapnetError as CapnetError
    from capnet.errors import PhotoError as PhotoError
    from capnet.evaluation.compare import compare as compare
    from capnet.evaluation.evaluate import evaluate as evaluate
    from capnet.evaluation.score import score as score
    from capnet.evaluation.study import study as study
    from capnet.metrics import Scores as Scores
    from capnet.news.captioner import NewsCaptioner as NewsCaptioner
    from capnet.news.training import train_news as train_news
    from capnet.outputs.job import write_captions as write_captions
    from capnet.photos.find import sample_photos as sample_photos
    from capnet.photos.load import load_photo as load_photo
    from capnet.search import Library as Library
    from capnet.training import train as train

__version__ = "0.2.0"

_HOMES = {
    "CapnetError": "errors",
    "Caption": "captions",
    "Captioner": "captioner",
    "Library": "search",
    "NewsCaptioner": "news.captioner",
    "PhotoError": "errors",
    "Scores": "metrics",
    "compare": "evaluation.compare",
    "evaluate": "evaluation.evaluate",
    "load_dataset": "datasets",
    "load_photo": "photos.load",
    "sample_photos": "photos.find",
    "score": "evaluation.score",
    "study": "evaluation.study",
    "train": "training",
    "train_news": "news.training",
    "write_captions": "outputs.job",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capnet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"capnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
