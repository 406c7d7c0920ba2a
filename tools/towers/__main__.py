"""python -m tools.towers DATA WORK {fast,balanced,search}: distil a tower, or compare shapes."""

from argparse import ArgumentParser
from pathlib import Path

import torch

from capnet.encoders import Encoder, describe
from capnet.encoders.distilled import save_updates, with_updates
from capnet.encoders.spec import fill
from capnet.errors import CapnetError
from capnet.model.folder import load_model
from capnet.model.open_vocabulary import OpenVocabularyModel
from capnet.runtime.devices import pick_device
from tools.towers import search
from tools.towers.distil import Distillation, Recipe
from tools.towers.losses import Judge
from tools.towers.pictures import training_pictures
from tools.towers.shapes import Shape, build, sample_pixels
from tools.towers.smoothing import smoothing
from tools.towers.student import Student
from tools.towers.teacher import Teacher

# The two files together must stay under 15 MB.
TOWERS = {
    "fast": (Shape(128), Recipe(views=3200, passes=2, rank=16, batch=8)),
    "balanced": (Shape(176), Recipe(views=4096, rank=16, batch=8, pairs=2)),
}


def distil(shape: Shape, recipe: Recipe, teacher: Teacher, judge: Judge, out: Path) -> None:
    torch.manual_seed(0)
    student = Student(build(shape, teacher), recipe.rank, teacher.dtype)
    distillation = Distillation(student, teacher, judge, recipe)
    distillation.run(out.with_suffix(".checkpoint"))
    updates, tower = student.updates(), build(shape, teacher)
    fill(tower, with_updates(tower.state_dict(), updates))
    save_updates(updates | smoothing(tower, sample_pixels(teacher, shape.size)), out)
    distances = distillation.check()._asdict()
    print(out, ", ".join(f"{name} {value:.3f}" for name, value in distances.items()))


def compare_shapes(teacher: Teacher, judge: Judge, folder: Path) -> None:
    torch.manual_seed(0)
    errors, speeds = search.distances(teacher, judge, folder), search.rates(teacher)
    for name, error in errors.items():
        print(f"{name:20} cosine {1 - error:.3f}, {speeds[name]:5.1f} photos a second")
    search.plot(speeds, errors, folder / "shapes.png")


def main() -> None:
    parser = ArgumentParser("python -m tools.towers", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/performance.md describes")
    parser.add_argument("work", type=Path, help="for checkpoints and results; run again to go on")
    parser.add_argument("job", choices=[*TOWERS, "search"])
    parser.add_argument("--float32", action="store_true", help="where bfloat16 is slow")
    parser.add_argument("--device")
    arguments = parser.parse_args()
    dtype = torch.float32 if arguments.float32 else torch.bfloat16
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # a CPU obeys it too
    try:
        device, head = pick_device(arguments.device), load_model().network
        assert isinstance(head, OpenVocabularyModel)
        encoder = Encoder(describe("siglip"), device, "best")
        teacher = Teacher(encoder, training_pictures(arguments.data), arguments.work, dtype)
        judge = Judge(head.to(device))
        if arguments.job == "search":
            compare_shapes(teacher, judge, arguments.work / "search")
        else:
            out = arguments.work / f"{arguments.job}.safetensors"
            distil(*TOWERS[arguments.job], teacher, judge, out)
    except (CapnetError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
