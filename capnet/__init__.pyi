from .captioner import Captioner as Captioner
from .captions import Caption as Caption
from .datasets import load_dataset as load_dataset
from .errors import CapnetError as CapnetError
from .errors import PhotoError as PhotoError
from .evaluation.compare import compare as compare
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.score import score as score
from .evaluation.study import study as study
from .exporting import export as export
from .metrics import Scores as Scores
from .news.captioner import NewsCaptioner as NewsCaptioner
from .news.training import train_news as train_news
from .outputs.job import write_captions as write_captions
from .photos.find import sample_photos as sample_photos
from .photos.load import load_photo as load_photo
from .search import Library as Library
from .training import train as train

__version__: str
__all__: list[str]
