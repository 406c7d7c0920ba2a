"""The commands that train and score."""

import json
from argparse import Namespace

import capnet
from capnet.cli.arguments import columns, decoding, overrides
from capnet.runtime.processes import Shard


def train(arguments: Namespace) -> int:
    """Train a model on a dataset."""
    result = capnet.train(
        arguments.config,
        data=arguments.data,
        out=arguments.out,
        overrides=overrides(arguments),
        resume=arguments.resume,
        device=arguments.device,
        no_cache=arguments.no_cache,
        limit=arguments.limit,
        **columns(arguments),
    )
    if Shard.of_job().index == 0:
        print(f"{result.folder}: {result.report}")
    return int(result.skipped > 0)


def evaluate(arguments: Namespace) -> int:
    """Caption one split of a dataset and score the captions."""
    scores = capnet.evaluate(
        arguments.data,
        model=arguments.model,
        split=arguments.split,
        bleu=arguments.bleu,
        device=arguments.device,
        no_cache=arguments.no_cache,
        speed=arguments.speed,
        report=arguments.report,
        overwrite=arguments.overwrite,
        limit=arguments.limit,
        **columns(arguments),
        **decoding(arguments),
    )
    return _print_scores(scores, arguments.json)


def score(arguments: Namespace) -> int:
    """Score a file of captions against references."""
    scores = capnet.score(
        arguments.captions, arguments.references, bleu=arguments.bleu, **columns(arguments)
    )
    return _print_scores(scores, arguments.json)


def compare(arguments: Namespace) -> int:
    """Score several systems on one split, in one table."""
    from capnet.cli.tables import comparison_table

    table = capnet.compare(
        arguments.data,
        arguments.system,
        split=arguments.split,
        device=arguments.device,
        no_cache=arguments.no_cache,
        **columns(arguments),
    )
    as_dicts = {name: scores.to_dict() for name, scores in table.items()}
    print(json.dumps(as_dicts) if arguments.json else comparison_table(table))
    return int(any(scores.skipped for scores in table.values()))


def _print_scores(scores: "capnet.Scores", as_json: bool) -> int:
    from capnet.cli.tables import score_table

    print(json.dumps(scores.to_dict()) if as_json else score_table(scores))
    return int(scores.skipped > 0)
