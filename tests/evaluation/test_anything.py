"""Scoring captions from anywhere, by more metrics."""

import json
from types import SimpleNamespace

import nltk.corpus
import pytest
from nltk.translate.meteor_score import meteor_score

import capnet
from capnet import CapnetError
from capnet.evaluation.extra_metrics import EXTRA_METRICS
from capnet.metrics.segments import mean_of
from tests.datasets.support import put, write_parquet, write_tar

CAPTIONS = {"a.jpg": "a dog runs on the grass", "b.jpg": "two cats sleep"}
REFERENCES = {"a.jpg": ["a dog runs on grass", "a hound is running"], "b.jpg": ["a cat sleeps"]}


@pytest.mark.parametrize(
    ("captions", "references"),
    [
        (CAPTIONS, REFERENCES),
        (list(CAPTIONS.values()), list(REFERENCES.values())),
        (CAPTIONS, list(REFERENCES.values())),
        (iter(CAPTIONS.values()), [REFERENCES["a.jpg"], "a cat sleeps"]),
        ([{"image_id": k, "caption": v} for k, v in CAPTIONS.items()], REFERENCES),
        (CAPTIONS, None),
    ],
)
def test_lists_and_dicts_score_as_files_do(tmp_path, captions, references):
    files = put(tmp_path / "c.json", CAPTIONS), put(tmp_path / "r.json", REFERENCES)
    assert capnet.score(captions, references or files[1]) == capnet.score(*files)


@pytest.mark.parametrize(
    ("captions", "references", "message"),
    [
        (["a"], [["a"], ["b"]], "1 captions, and references for 2"),
        ([3], [["a"]], "entry 1: 3 is not a caption"),
        (3, [["a"]], "a path, a list or a dict, not int"),
        (CAPTIONS, None, "need references"),
    ],
)
def test_wrong_lists_are_refused(captions, references, message):
    with pytest.raises(CapnetError, match=message):
        capnet.score(captions, references)


def test_a_captioners_results_can_be_scored(trained, shapes):
    photos = [example.photo for example in capnet.load_dataset(shapes).test]
    captions = capnet.Captioner.load(trained.folder).caption(photos)
    assert (
        capnet.score(captions, shapes).cider == capnet.evaluate(shapes, model=trained.folder).cider
    )


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "tsv"])
def test_saved_captions_compare_as_their_model_does(cli, trained, shapes, tmp_path, suffix):
    flags, saved = ("--data", shapes, "--limit", 6, "--max-length", 3), tmp_path / f"c.{suffix}"
    evaluate = "evaluate", *flags, "--model", trained.folder, "--output", saved
    assert cli(*evaluate).status == 0
    assert "the file exists" in cli(*evaluate).err
    compare = "compare", *flags, "--system", trained.folder, "--system", saved
    table = json.loads(cli(*compare, "--json").out)
    ours, theirs = table[str(trained.folder)], table[str(saved)]
    assert (theirs["images"], 1 < theirs["mean_length"] <= 3) == (6, True)
    assert (theirs["cider"], theirs["shuffled"]) == (ours["cider"], ours["shuffled"])
    assert "lead" not in cli(*compare).out


def test_a_file_of_other_photos_is_no_system(shapes, tmp_path):
    with pytest.raises(CapnetError, match="names none of these photos"):
        capnet.compare(shapes, [put(tmp_path / "c.json", CAPTIONS)], limit=3)


def test_meteor_is_nltks(monkeypatch):
    dog = SimpleNamespace(lemmas=lambda: [SimpleNamespace(name=lambda: "hound")])
    wordnet = SimpleNamespace(synsets=lambda word: [dog] if word == "dog" else [])
    monkeypatch.setattr(nltk.corpus, "wordnet", wordnet)
    each = [
        meteor_score([r.split() for r in REFERENCES[name]], text.split(), wordnet=wordnet)
        for name, text in CAPTIONS.items()
    ]
    assert capnet.score(CAPTIONS, REFERENCES, metrics="meteor").meteor == pytest.approx(
        50 * sum(each)
    )
    # By a synonym and by a stem, all three words match, in one run: the penalty is 0.5 / 3**3.
    scores = capnet.score(["a dog runs"], [["a hound running"]], metrics=["meteor"])
    assert scores.meteor == pytest.approx(100 * (1 - 0.5 / 27))


def test_meteor_finds_synonyms_in_nltks_wordnet():
    try:
        nltk.corpus.wordnet.synsets("photo")
    except LookupError:
        pytest.skip("python -m nltk.downloader wordnet")
    # "car" is "auto", so three words match in one run. "cat" leaves two words, in two runs.
    scores = capnet.score(["a car stops", "a cat stops"], ["a auto stops"] * 2, metrics="meteor")
    assert scores.meteor == pytest.approx(50 * ((1 - 0.5 / 27) + 2 / 3 * (1 - 0.5)))


def test_chair_is_the_hand_calculation(cli, tmp_path):
    captions = {
        "1.jpg": "A man eats a hot dog.",  # both are there, and it names no dog
        "2.jpg": "two puppies and two cats",  # the cat is false
        "3.jpg": "a dog by a bench",  # a reference has the bench
        "4.jpg": "a cat with knives",  # both are false
    }
    references = dict.fromkeys(captions, "something") | {"3.jpg": "some benches"}
    objects = "image,objects\n1.jpg,person|hot dog\n2.jpg,dog\n3.jpg,dog\n4.jpg,\n"
    synonyms = "person, man\ndog, puppy\ncat\nbench\nknife\n"
    files = [put(tmp_path / f"{n}.json", c) for n, c in enumerate([captions, references])]
    flags = (
        "--objects",
        put(tmp_path / "o.csv", objects),
        "--synonyms",
        put(tmp_path / "s", synonyms),
    )
    scores = json.loads(cli("score", *files, *flags, "--json").out)
    assert (scores["chair_s"], scores["chair_i"]) == (100 * 2 / 4, 100 * 3 / 8)
    assert "CHAIRs   50.0" in cli("score", *files, *flags).out
    with pytest.raises(CapnetError, match=r"2\.jpg needs one entry"):
        capnet.score(captions, objects={"1.jpg": ["person"]})


def test_the_similarity_needs_no_reference_and_prefers_true_captions(siglip_cache):
    photos, true = capnet.sample_photos(), ["an astronaut", "a man with a camera", "a motorcycle"]
    right, wrong = (
        capnet.score(dict(zip(photos, texts, strict=True)), metrics="similarity")
        for texts in (true, true[1:] + true[:1])
    )
    assert right.similarity > wrong.similarity + 5
    assert (right.cider, list(right.labels)) == (None, ["mean_length", "similarity"])


def test_a_new_metric_is_a_function_and_a_line(cli, trained, shapes, monkeypatch):
    sizes = lambda segments: [capnet.load_photo(s.photo).width for s in segments]  # noqa: E731
    monkeypatch.setitem(EXTRA_METRICS, "width", lambda _: mean_of("width", "Width", sizes))
    flags = "--data", shapes, "--limit", 3, "--metrics", "width"
    assert "Width    64.0" in cli("evaluate", *flags, "--model", trained.folder).out
    assert "64.0 [64.0" in cli("compare", *flags, "--system", trained.folder).out


@pytest.mark.parametrize("kind", ["tar", "parquet"])
def test_shards_are_captioned_and_can_then_be_scored(caption, cli, shapes, tmp_path, kind):
    examples, shard = capnet.load_dataset(shapes).test[:3], tmp_path / "data" / f"test.{kind}"
    if kind == "tar":
        members = {e.photo.name: e.photo.read_bytes() for e in examples}
        write_tar(shard, members | {f"{e.photo.stem}.txt": e.captions[0] for e in examples})
    else:
        rows = [{"image": e.photo.read_bytes(), "caption": e.captions[0]} for e in examples]
        write_parquet(shard, rows * 2)
    result = caption(shard.parent)
    assert [line.split("\t")[1] for line in result.out.splitlines()] == [
        e.captions[0] for e in examples
    ]
    assert caption(shard).out == result.out
    scores = cli("score", put(tmp_path / "c.tsv", result.out), shard.parent, "--json")
    assert json.loads(scores.out)["bleu4"] == 100
    put(shard.with_stem("broken"), "nothing")
    again = caption(shard.parent)
    assert (again.status, again.out, f"broken.{kind}: " in again.err) == (1, result.out, True)
    assert "Traceback" not in caption(shard, "--format", "xmp").err
