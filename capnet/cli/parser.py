"""The commands and their flags."""

from __future__ import annotations

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from capnet import __version__
from capnet.cli import commands
from capnet.outputs import FORMATS


def build_parser() -> ArgumentParser:
    # No abbreviations: a later flag could make one that scripts rely on ambiguous.
    parser = ArgumentParser("capnet", description="Caption photos.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"capnet {__version__}")
    top = parser.add_subparsers(required=True, metavar="COMMAND")
    _command(top, commands.caption, _caption, _model, _device, _speed, _shard, _decoding)
    _command(top, commands.train, _train, _resume, _datasets, _device)
    _command(
        top, commands.evaluate, _data, _split, _model, _json, _bleu, _device, _speed, _decoding
    )
    _command(top, commands.score, _score, _json, _bleu)
    _command(top, commands.compare, _data, _systems, _split, _json, _device)
    _command(top, commands.features, _features, _model, _device, _speed, _shard)
    _command(top, commands.cache, _cache)
    news = top.add_parser("news", help="Caption a photo from its article.", allow_abbrev=False)
    below = news.add_subparsers(required=True, metavar="COMMAND")
    _command(below, commands.news_train, _train, _data, _device)
    _command(below, commands.news_caption, _news_caption, _device)
    return parser


def _command(
    parent: Any, run: Callable[[Namespace], int], *flags: Callable[[ArgumentParser], None]
) -> None:
    name = run.__name__.removeprefix("news_")
    parser = parent.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(run=run)
    for add in flags:
        add(parser)


def _caption(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a photo, or a folder to search")
    add("--samples", action="store_true", help="caption a few sample photos")
    add("--format", choices=FORMATS, help="default: text, or jsonl for an --output named so")
    add("--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    add("--n-best", type=int, metavar="N", help="give the N best captions of each photo")
    add("--min-confidence", type=float, metavar="X", help="0 to 1; below it a caption is doubtful")
    what = "leave a doubtful caption's text out (the default), or only mark it"
    add("--doubtful", choices=("withhold", "mark"), default="withhold", help=what)


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a YAML file, or an included config's name")
    add("--out", required=True, metavar="RUN", help="the folder for the model")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override keys")


def _resume(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--resume", action="store_true", help="go on from RUN's checkpoint, if it has one"
    )


def _news_caption(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("image", metavar="IMAGE")
    add("article", nargs="?", type=Path, metavar="ARTICLE", help="a plain text file")
    add("--model", metavar="RUN", help="a run of `capnet news train`; `lead` needs none")
    add("--method", help="lead, overlap, cosine, kl, js, words or phrases")
    add("--format", choices=("text", "jsonl"), default="text")


def _systems(parser: ArgumentParser) -> None:
    what = "shipped, lead, a run folder, or RUN:method; may be repeated"
    parser.add_argument("--system", required=True, action="append", help=what)


def _score(parser: ArgumentParser) -> None:
    parser.add_argument("captions", metavar="CAPTIONS", help="a file with one caption an image")
    parser.add_argument("references", metavar="REFERENCES", help="a caption file or a dataset")


def _features(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder to search")


def _cache(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="delete cached features and 8-bit graphs"
    )


def _data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, metavar="DIR", help="a dataset's top folder, or its caption file"
    )


def _datasets(parser: ArgumentParser) -> None:
    what = "a dataset, which may be repeated; or the folder above those that CONFIG lists"
    parser.add_argument("--data", required=True, action="append", metavar="DIR", help=what)


def _split(parser: ArgumentParser) -> None:
    parser.add_argument("--split", default="test", help="train, dev or test (the default)")


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="RUN", help="a run folder or hub id; default: shipped")


def _device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda, cuda:N or mps; default: the best")


def _speed(parser: ArgumentParser) -> None:
    what = "of the encoder; default: what the model was trained on (shipped: balanced)"
    parser.add_argument("--speed", choices=("fast", "balanced", "best"), help=what)


def _shard(parser: ArgumentParser) -> None:
    parser.add_argument("--shard", metavar="I/N", help="take only the Ith of every N photos")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _bleu(parser: ArgumentParser) -> None:
    parser.add_argument("--bleu", choices=("coco", "nltk"), default="coco", help="whose BLEU")


def _decoding(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "decoding (the defaults are stored with the model)"
    ).add_argument
    add("--beam", type=int, metavar="N", help="beam width; 1 is greedy")
    add("--max-length", type=int, metavar="N", help="the most words in a caption")
    add("--length-penalty", type=float, metavar="A", help="rank by logprob / length^A")
    add("--no-repeat-ngram", type=int, metavar="N", help="no run of N words twice; 0 allows any")
    add("--min-logprob", type=float, metavar="X", help="halt a hypothesis that falls below X")
    add("--consensus", action=BooleanOptionalAction, help="rank the beam by mutual agreement")
    add("--diversity", type=float, metavar="X", help="make the N best differ; try 2")
    add("--sample", action="store_const", const=True, help="draw captions instead of searching")
    add("--temperature", type=float, metavar="T", help="of the draws; lower is tamer")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest words")
    add("--seed", type=int, metavar="N", help="of the draws")
