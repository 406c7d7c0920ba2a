"""The table of docs/open-vocabulary.md: each part of the rule for details, switched off in turn.

python -m benchmarks.ablation DATA OBJECTS SYNONYMS LABELS PHOTOS [--model RUN]

The first three are `benchmarks.truth`'s, and the last two `benchmarks.naming`'s. It uses dev.
"""

from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import capnet
from benchmarks.naming import labelled_photos, naming
from benchmarks.truth import open_truth
from capnet.naming import details, keywords

_CHANGES: dict[str, dict[str, Any]] = {
    "As shipped": {},
    "No rule: both gains 0": {"GAIN": 0.0, "OBJECT_GAIN": 0.0},
    "`OBJECT_GAIN` 0": {"OBJECT_GAIN": 0.0},
    "`OBJECT_THRESHOLD` 0.44": {"OBJECT_THRESHOLD": 0.44},
    "`THRESHOLD` 0.25": {"THRESHOLD": 0.25},
    "`FLOOR` 0.2": {"FLOOR": 0.2},
    "`SUBJECT_GAIN` 0": {"SUBJECT_GAIN": 0.0},
    "No early end: `EARLY_END` 99": {"EARLY_END": 99.0},
    "`RARE` 0": {"RARE": 0.0},
    "No `FUNCTION_WORDS`": {"FUNCTION_WORDS": frozenset()},
    "Repeats allowed: `CHECKED` 0": {"CHECKED": 0},
    "Keywords: `LEAST_CHANCE` 0": {"LEAST_CHANCE": 0.0},
    "Keywords: `SAME_THING` 1": {"SAME_THING": 1.0},
}
_OF_TRUTH = "cider", "chair_s", "objects_named", "attested", "unattested", "length"
_OF_NAMING = "exactly", "by_kind", "keywords_by_kind"


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    for name in ("data", "objects", "synonyms", "labels", "photos"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model")
    given = parser.parse_args()
    everyday, truth = open_truth(given.data, given.objects, given.synonyms, "dev")
    things, labels = labelled_photos(given.labels, given.photos, "dev")
    print("", "", *_OF_TRUTH, *_OF_NAMING, "keywords_a_photo", "", sep=" | ")
    for label, constants in _CHANGES.items():
        with ExitStack() as changes:
            for name, value in constants.items():
                module = details if hasattr(details, name) else keywords
                changes.enter_context(mock.patch.object(module, name, value))
            captioner = capnet.Captioner.load(given.model)
            true = truth([caption.text for caption in captioner.caption(everyday)])
            named = naming(captioner.caption(things, keywords=5), labels)
        figures = [*(true[key] for key in _OF_TRUTH), *(100 * named[key] for key in _OF_NAMING)]
        cells = [f"{value:.{2 if value < 5 else 1}f}" for value in figures]
        print("", label, *cells, f"{named['keywords_a_photo']:.1f}", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
