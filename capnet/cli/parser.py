"""The commands and their flags."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from capnet import __version__
from capnet.cli import experiments, news, photos
from capnet.outputs import FORMATS

Flags = Callable[[ArgumentParser], object]  # adds some to a command


def _flag(name: str, what: str, **settings: Any) -> Flags:
    return lambda parser: parser.add_argument(name, help=what, **settings)


_model = _flag("--model", "a run folder or hub id; default: shipped", metavar="RUN")
_device = _flag("--device", "cpu, cuda, cuda:N or mps; default: the best", metavar="D")
_speed = _flag(
    "--speed",
    "of the encoder; default: what the model was trained on (shipped: balanced)",
    choices=("fast", "balanced", "best"),
)
_no_cache = _flag("--no-cache", "use and keep no cached features", action="store_true")
_shard = _flag("--shard", "take only the Ith of every N photos", metavar="I/N")
_confidence = _flag("--min-confidence", "0 to 1; below it a caption is doubtful", type=float)
_resume = _flag("--resume", "go on from RUN's checkpoint, if it has one", action="store_true")
_limit = _flag("--limit", "take only this many photos of each split, always the same", type=int)
_split = _flag("--split", "train, dev or test (the default)", default="test")
_json = _flag("--json", "print one JSON object", action="store_true")
_bleu = _flag("--bleu", "whose BLEU", choices=("coco", "nltk"), default="coco")
_paths = _flag("paths", "a photo, or a folder to search", nargs="+", metavar="PATH")
_clear = _flag("--clear", "delete features, graphs and indexes", action="store_true")


def build_parser() -> ArgumentParser:
    # No abbreviations: a later flag could make one that scripts rely on ambiguous.
    parser = ArgumentParser("capnet", description="Caption photos.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"capnet {__version__}")
    top = parser.add_subparsers(required=True, metavar="COMMAND")
    running, writing = (_model, _device, _speed, _no_cache), (_decoding, _steering)
    _command(
        top, photos.caption, _caption, _output, _confidence, *running, _shard, *writing, _names
    )
    alt = _command(top, photos.alt, _alt, _confidence, *running, *writing, _names)
    alt.set_defaults(sentence_case=True)
    _command(top, photos.search, _search, *running)
    _command(top, photos.serve, _serve, _confidence, *running, *writing, _names)
    _command(top, experiments.train, _train, _resume, _datasets, _limit, _device, _no_cache)
    _command(top, experiments.study, _train, _data, _study, _split, _limit, _device)
    scoring = (_data, _split, _limit, _json, _metrics)
    _command(top, experiments.evaluate, *scoring, _bleu, _report, *running, *writing)
    _command(top, experiments.score, _score, _columns, _json, _metrics, _bleu, _device, _no_cache)
    _command(top, experiments.compare, _systems, *scoring, _device, _no_cache, *writing)
    _command(top, experiments.export, _model, _speed, _export)
    _command(top, photos.features, _paths, _model, _device, _speed, _shard)
    _command(top, photos.cache, _clear)
    group = top.add_parser("news", help="Caption a photo from its article.", allow_abbrev=False)
    below = group.add_subparsers(required=True, metavar="COMMAND")
    _command(below, news.train, _train, _data, _device, _no_cache)
    _command(below, news.caption, _news_caption, _columns, _device, _no_cache)
    return parser


def _command(parent: Any, run: Callable[[Namespace], int], *flags: Flags) -> ArgumentParser:
    name = run.__name__
    parser = parent.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(run=run, usage=parser.format_usage)
    for add in flags:
        add(parser)
    return parser


def _caption(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a photo, a folder, or - for standard input")
    add("--samples", action="store_true", help="caption a few sample photos")
    add("--n-best", type=int, metavar="N", help="give the N best captions of each photo")
    add("--keywords", type=int, metavar="N", help="also name up to N things that are shown")
    add("--template", metavar="TEXT", help="literal text around {caption} and {keywords}")
    what = "leave a doubtful caption's text out (the default), or only mark it"
    add("--doubtful", choices=("withhold", "mark"), default="withhold", help=what)


def _output(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    what = "txt and xmp write a file beside each photo; default: by FILE's extension, or text"
    add("--format", choices=FORMATS, help=what)
    add("--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--overwrite", action="store_true", help="replace FILE, or a sidecar's description")
    add("--skip-existing", action="store_true", help="keep the results there are, and add the rest")
    what = "photo.jpg.EXT (the default for xmp) or photo.EXT (that for txt)"
    add("--sidecar-name", choices=("full", "stem"), help=what)
    add("--sidecar-extension", metavar="EXT", help="for txt, such as .caption")
    add("--append", action="store_true", help="for txt: add to the file that is there, once")
    add("--refresh", action="store_true", help="for xmp: also redo capnet's own, unedited captions")
    add("--embed", action="store_true", help="write xmp into the photos themselves; needs exiftool")


def _alt(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a page, or a folder to search")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--write", action="store_true", help="change the files; without it, only show the diff")
    either("--check", action="store_true", help="only list what lacks alt text; exit 1 if any does")
    what = "where addresses from / start; default: as the site's generator has it, or PATH"
    add("--root", type=Path, metavar="DIR", help=what)


def _search(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER")
    add("query", metavar="QUERY", help="what the photo shows, in words")
    add("--top", type=int, default=10, metavar="N", help="how many photos to give; default: 10")
    add("--format", choices=("text", "jsonl"), default="text")


def _serve(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", metavar="FOLDER", help="photos to review and search")
    add("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes a free one")
    add("--host", default="127.0.0.1", metavar="H", help="any but this machine needs a token")
    add("--token", metavar="T", help="what every request must give; default: CAPNET_TOKEN")
    add("--format", choices=("xmp", "txt"), default="xmp", help="of the sidecars that edits go in")
    add("--keywords", type=int, metavar="N", help="the most keywords or labels; default: 5")


def _report(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", metavar="FILE", help="write an HTML page with the best and worst photos")
    add("--output", metavar="FILE", help="save the captions: .csv, .jsonl, .json or text")
    add("--overwrite", action="store_true", help="replace FILE if it exists")


def _steering(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("steering").add_argument
    add("--prefix", metavar="TEXT", help="the words that every caption starts with")
    add("--ban", action="append", metavar="WORD", help="never write this; may be repeated")
    add("--must", action="append", metavar="WORD", help="always write this; may be repeated")
    add("--neutral", action="store_const", const=True, help="never guess anyone's gender")
    add("--sentence-case", action=BooleanOptionalAction, help="a first capital and a full stop")


def _names(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("your own names").add_argument
    what = "a file with a name a line, or a folder with a sub-folder of photos for each; repeatable"
    add("--names", action="append", metavar="PATH", help=what)
    add("--only-names", action="store_true", help="take keywords from these names alone")


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a YAML file, or an included config's name")
    add("--out", required=True, metavar="RUN", help="the folder for the model")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--set", dest="overrides", metavar="KEY=VALUE", help="override keys", **several)


def _study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = "a key with its values, as in model.language=lstm,gru; may be repeated"
    add("--vary", action="append", default=[], metavar="KEY=A,B", help=what)
    add("--seeds", type=int, default=3, metavar="N", help="runs of each combination; default: 3")


def _metrics(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("more metrics").add_argument
    what = "meteor, or similarity, which needs no reference; may be repeated"
    add("--metrics", action="append", metavar="NAME", help=what)
    add("--objects", metavar="FILE", help="for CHAIR: a table of `image` and its `objects`")
    add("--synonyms", metavar="FILE", help="for CHAIR: on each line, an object and its other names")


def _news_caption(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = "photos and then their article (text, Markdown or HTML); or one corpus file"
    add("files", nargs="+", metavar="FILE", help=what)
    add("--model", metavar="RUN", help="a run of `capnet news train`; default: shipped settings")
    what = "article (the default), nearest, lead; with RUN, overlap, cosine, kl, js, words, phrases"
    add("--method", help=what)
    add("--who", action="append", metavar="NAME", help="a person who is pictured; may be repeated")
    add("--n-best", type=int, default=1, metavar="N", help="give the N best captions of each photo")
    add("--max-words", type=int, metavar="N", help="the most words in a caption")
    add("--sources", action="store_true", help="print each caption's sentences; jsonl always does")
    add("--format", choices=("text", "jsonl"), default="text")


def _systems(parser: ArgumentParser) -> None:
    what = "shipped, a run folder, a file of captions, or a news method; may be repeated"
    parser.add_argument(
        "--system", dest="systems", required=True, action="append", metavar="SYSTEM", help=what
    )


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="FILE", help="such as model.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def _score(parser: ArgumentParser) -> None:
    parser.add_argument("captions", metavar="CAPTIONS", help="a file with one caption an image")
    parser.add_argument(
        "references", nargs="?", metavar="REFERENCES", help="a caption file or a dataset"
    )


def _data(parser: ArgumentParser) -> None:
    what = "a dataset's folder or caption file; flickr8k, flickr30k, coco; hf://datasets/OWNER/NAME"
    parser.add_argument("--data", required=True, metavar="DIR", help=what)
    _columns(parser)


def _datasets(parser: ArgumentParser) -> None:
    what = "a dataset, which may be repeated; or the folder above those that CONFIG lists"
    parser.add_argument("--data", required=True, action="append", metavar="DIR", help=what)
    _columns(parser)


def _columns(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--image-column", metavar="NAME", help="the photos' column or field; a.b if nested")
    add("--caption-column", metavar="NAME", help="the captions' column or field; a.b if nested")


def _decoding(parser: ArgumentParser) -> None:
    title = "decoding (the defaults are stored with the model)"
    add = parser.add_argument_group(title).add_argument
    add("--beam", type=int, metavar="N", help="beam width; 1 is greedy")
    add("--min-length", type=int, metavar="N", help="the fewest words in a caption")
    add("--max-length", type=int, metavar="N", help="the most words in a caption")
    add("--length-penalty", type=float, metavar="A", help="rank by logprob / length^A")
    add("--no-repeat-ngram", type=int, metavar="N", help="no run of N words twice; 0 allows any")
    add("--min-logprob", type=float, metavar="X", help="halt a hypothesis that falls below X")
    add("--consensus", action=BooleanOptionalAction, help="rank the beam by mutual agreement")
    add("--votes", type=int, metavar="N", help="rank the beam by N drawn captions; slow; try 200")
    add("--diversity", type=float, metavar="X", help="make the N best differ; try 2")
    add("--sample", action="store_const", const=True, help="draw captions instead of searching")
    add("--temperature", type=float, metavar="T", help="of the draws; lower is tamer")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest words")
    add("--seed", type=int, metavar="N", help="of the draws")
