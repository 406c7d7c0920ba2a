"""A made-up corpus in which only the photo tells which part of a story the caption is about."""

import json
import random

from PIL import Image, ImageDraw

from capnet.news.language import Sentence

SMALL = {
    "visual.clusters": 30,
    "topics.count": [6],
    "topics.min_count": 2,
    "topics.neighbour_weight": 0.1,
    "abstractive.beta": [0.5, 0.9],
    "abstractive.beam": 30,
    "article.stories": 0,
}

SUBJECTS = {
    "dots": ("Farmers", "picked", "ripe apples", "orchard"),
    "crosses": ("Sailors", "moored", "wooden boats", "harbour"),
    "wedges": ("Climbers", "crossed", "icy ridges", "valley"),
}
TOWNS = ("Leeds", "McAllen", "Oslo", "Porto", "Quito")


def photo(pattern, rng):
    image = Image.new("L", (128, 128), 255)
    pen = ImageDraw.Draw(image)
    for x in range(16, 120, 24):
        for y in range(16, 120, 24):
            r = rng.randint(5, 8)
            if pattern == "dots":
                pen.ellipse([x - r, y - r, x + r, y + r], 0)
            elif pattern == "wedges":
                pen.polygon([(x - r, y + r), (x + r, y + r), (x - r, y - r)], 0)
            else:
                pen.line([x - r, y, x + r, y], 0, 3)
                pen.line([x, y - r, x, y + r], 0, 3)
    return image


def report(pattern, town):
    who, did, what, where = SUBJECTS[pattern]
    return f"{who} {did} {what} in the {where} near {town}."


def write_corpus(folder, test_caption=None):
    """90 articles. Training ones are on one subject, and the others mention all three."""
    rng, lines = random.Random(0), []
    folder.mkdir(exist_ok=True)
    for i in range(90):
        split = "train" if i < 60 else "dev" if i < 69 else "test"
        pattern, town = list(SUBJECTS)[i % 3], rng.choice(TOWNS)
        mentioned = [pattern] * 2 if split == "train" else rng.sample(list(SUBJECTS), 3)
        text = " ".join([f"The council met on day {i}.", *(report(p, town) for p in mentioned)])
        caption = test_caption if test_caption and split == "test" else report(pattern, town)
        photo(pattern, rng).save(folder / f"{i}.png")
        lines.append(
            json.dumps({"text": text, "caption": caption, "image": f"{i}.png", "split": split})
        )
    (folder / "articles.jsonl").write_text("\n".join(lines))
    return folder


def sentence(text):
    """A parsed sentence from "phrase | phrase", in which words over 3 letters are content."""
    phrases, forms = [], []
    for phrase in text.split("|"):
        phrases.append((len(forms), len(forms) + len(phrase.split())))
        forms += phrase.split()
    words = tuple(form.lower() for form in forms)
    return Sentence(
        " ".join(forms), words, tuple(forms), tuple(w for w in words if len(w) > 3), tuple(phrases)
    )
