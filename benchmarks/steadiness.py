"""How often a photo's caption changes when the photo is saved again, at JPEG quality 90 and 80.

python -m benchmarks.steadiness DATASET [--model RUN] [--speed balanced]

It takes 200 dev photos. It uses only the public names, so it runs on any release of capnet.
"""

import json
import tempfile
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import capnet

_PHOTOS = 200
_QUALITIES = 90, 80


def steadiness(captioner: capnet.Captioner, photos: Sequence[Path]) -> dict[str, float]:
    versions = [photos]
    with tempfile.TemporaryDirectory() as folder:
        for quality in _QUALITIES:
            versions.append([Path(folder, f"{quality}-{i}.jpg") for i in range(len(photos))])
            for photo, copy in zip(photos, versions[-1], strict=True):
                capnet.load_photo(photo).save(copy, quality=quality)
        texts = [[caption.text for caption in captioner.caption(each)] for each in versions]
    changed = sum(len(set(of_photo)) > 1 for of_photo in zip(*texts, strict=True))
    return {"photos": len(photos), "changed": changed / len(photos)}


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.steadiness", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--speed")
    arguments = parser.parse_args()
    photos = [example.photo for example in capnet.load_dataset(arguments.data).dev[:_PHOTOS]]
    captioner = capnet.Captioner.load(arguments.model, speed=arguments.speed)
    print(json.dumps(steadiness(captioner, photos)))


if __name__ == "__main__":
    main()
