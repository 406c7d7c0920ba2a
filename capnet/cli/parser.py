"""The commands and their flags."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from capnet import __version__
from capnet.cli import commands
from capnet.outputs import FORMATS


def build_parser() -> ArgumentParser:
    # No abbreviations: a later flag could make one that scripts rely on ambiguous.
    parser = ArgumentParser("capnet", description="Caption photos.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"capnet {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], int], *groups: Callable[[ArgumentParser], None]) -> None:
        sub = subparsers.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        sub.set_defaults(run=run)
        for add in groups:
            add(sub)

    command(commands.caption, _caption, _model, _device, _decoding)
    command(commands.train, _train, _data, _device)
    command(commands.evaluate, _data, _split, _model, _scores, _device, _decoding)
    command(commands.score, _score, _scores)
    command(commands.features, _features, _model, _device)
    command(commands.cache, _cache)
    return parser


def _caption(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a photo, or a folder to search")
    add("--samples", action="store_true", help="caption a few sample photos")
    add("--format", choices=FORMATS, help="default: text, or jsonl for an --output named so")
    add("--output", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    add("--n-best", type=int, metavar="N", help="give the N best captions of each photo")


def _train(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="CONFIG", help="a YAML file, or an included config's name")
    add("--out", required=True, metavar="RUN", help="the folder for the model and its checkpoint")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override keys")
    add("--resume", action="store_true", help="go on from RUN's checkpoint, if it has one")


def _score(parser: ArgumentParser) -> None:
    parser.add_argument("captions", metavar="CAPTIONS", help="a file with one caption an image")
    parser.add_argument("references", metavar="REFERENCES", help="a caption file or a dataset")


def _features(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder to search")


def _cache(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete all cached features")


def _data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, metavar="DIR", help="a dataset's top folder, or its caption file"
    )


def _split(parser: ArgumentParser) -> None:
    parser.add_argument("--split", default="test", help="train, dev or test (the default)")


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="RUN", help="a run folder or hub id; default: shipped")


def _device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda, cuda:N or mps; default: the best")


def _scores(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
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
