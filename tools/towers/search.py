"""A short distillation of each shape, and a plot of how near it gets against how fast it runs."""

import statistics
import timeit
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from capnet.encoders import graphs
from capnet.encoders.siglip_graph import image_graph
from tools.towers.distil import Distillation, Recipe
from tools.towers.losses import Judge
from tools.towers.shapes import Shape, build
from tools.towers.student import Student
from tools.towers.teacher import Teacher

TRIAL = Recipe(views=320, rank=16, batch=8)
SHAPES = {
    "112 pixels": Shape(112),
    "128 pixels": Shape(128),
    "128, merged late": Shape(128, tokens=(64, 64, 64, 64, 64, 64, 56, 48, 40, 32, 24)),
    "128, 10 layers": Shape(128, dropped=(9, 10)),
    "128, 8 heads": Shape(128, heads=8),
    "128, 2,048 units": Shape(128, units=2048),
    "160, merged": Shape(160, tokens=(100, 100, 84, 68, 56, 46, 40, 34, 28, 24)),
    "176 pixels": Shape(176),
    "224, merged": Shape(224, tokens=(196, 196, 196, 164, 132, 108, 88, 72, 60, 49)),
}


def distances(teacher: Teacher, judge: Judge, folder: Path) -> dict[str, float]:
    """For each shape, 1 less the cosine between its pooled vector and the teacher's."""
    results = {}
    for name, shape in SHAPES.items():
        student = Student(build(shape, teacher), TRIAL.rank, teacher.dtype)
        distillation = Distillation(student, teacher, judge, TRIAL)
        distillation.run(folder / f"{name}.checkpoint")
        results[name] = float(distillation.check().pooled)
    return results


def rates(teacher: Teacher) -> dict[str, float]:
    """Photos a second of each shape's 8-bit graph, on one core. The shapes take turns."""
    jobs = {}
    for name, shape in SHAPES.items():
        graph = image_graph(build(shape, teacher).cpu(), teacher.encoder.spec.preprocessing)
        pixels = np.random.default_rng(0).integers(0, 256, (shape.size, shape.size, 3), np.uint8)
        jobs[name] = partial(graphs.session(graph).run, None, {"pixels": pixels})
    rounds = [{name: timeit.timeit(job, number=3) for name, job in jobs.items()} for _ in range(5)]
    return {name: 3 / statistics.median(times[name] for times in rounds) for name in jobs}


def plot(speeds: Mapping[str, float], errors: Mapping[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 4), dpi=110, layout="constrained")
    axes = figure.add_subplot(xlabel="photos a second, one core", ylabel="cosine to the full tower")
    for name, shape in SHAPES.items():
        place = speeds[name], 1 - errors[name]
        axes.plot(*place, "s" if shape.tokens else "o", color="C1" if shape.tokens else "C0")
        offset = (6, 2) if shape.tokens else (6, -9)
        axes.annotate(name, place, xytext=offset, textcoords="offset points", fontsize=8)
    axes.set(xlim=(0.8 * min(speeds.values()), 1.2 * max(speeds.values())))
    figure.savefig(path)
