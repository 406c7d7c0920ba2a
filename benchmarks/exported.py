"""The exported file of the shipped model: its size, its cold start and its captions.

python -m benchmarks.exported COCO LABELS PHOTOS [--file model.onnx] [--split test]

LABELS and PHOTOS are those of `benchmarks.naming`. The file runs in a new environment that has only
ONNX Runtime, NumPy and Pillow, which pip fetches.
"""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import capnet
from benchmarks.naming import holds_a_name, labelled_photos
from benchmarks.timing import hardware, report, report_times, side_by_side

_CAPTION = """
import sys
import numpy, onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
for path in sys.argv[2:]:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    print(session.run(None, {"image": numpy.array(image)})[0][0])
"""


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.exported", description=__doc__)
    for name in ("coco", "labels", "photos"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--file", type=Path, help="one that is exported already")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        file = arguments.file or capnet.export(output=Path(folder, "model.onnx"))
        python = _lean_environment(Path(folder, "venv"), file)
        exported = partial(_captions, python, file)
        examples = capnet.load_dataset(arguments.coco).split(arguments.split)
        photos = [example.photo for example in examples]
        jobs: dict[str, Callable[[], object]] = {
            "torch": partial(subprocess.check_call, [sys.executable, "-c", "import torch"]),
            "file": partial(exported, photos[:1]),
        }
        seconds = side_by_side(jobs, rounds=7)
        report_times(
            "One photo, cold exported file / import torch", seconds["file"], seconds["torch"]
        )

        captioner = capnet.Captioner.load()
        both = exported(photos), [caption.text for caption in captioner.caption(photos)]
        references = [example.captions for example in examples]
        _compare("CIDEr", both, [capnet.score(texts, references).cider for texts in both])
        photos, labels = labelled_photos(arguments.labels, arguments.photos, arguments.split)
        both = exported(photos), [caption.text for caption in captioner.caption(photos)]
        names = [label["exact"] for label in labels]
        _compare("Named exactly", both, [100 * fmean(map(holds_a_name, t, names)) for t in both])


def _lean_environment(folder: Path, file: Path) -> Path:
    subprocess.check_call([sys.executable, "-m", "venv", folder])
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    subprocess.check_call([python, "-m", "pip", "install", "-q", "onnxruntime", "numpy", "pillow"])
    size = file.stat().st_size / 1e6
    report("Megabytes of the exported file", size, "")
    size += sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
    report("Megabytes with onnxruntime, numpy and Pillow", size, "with pip, and without Python")
    return python


def _captions(python: Path, file: Path, photos: Sequence[Path]) -> list[str]:
    command: list[Path | str] = [python, "-I", "-c", _CAPTION, file, *photos]
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output(command, env=quiet, text=True).splitlines()


def _compare(measure: str, captions: tuple[list[str], list[str]], scores: Sequence[float]) -> None:
    same = fmean(one == other for one, other in zip(*captions, strict=True))
    detail = f"{scores[0]:.1f} against {scores[1]:.1f}; {same:.0%} of {len(captions[0])} the same"
    report(f"{measure}, exported file / capnet", scores[0] / scores[1], detail)


if __name__ == "__main__":
    main()
