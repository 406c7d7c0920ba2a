import json
import subprocess
import sys

import pytest

import capnet
from tests.support import DATA, ROOT, needs_data

REFERENCES = {
    "images": [{"id": n, "file_name": f"COCO_val2014_{n:012d}.jpg"} for n in (7, 42, 99)],
    "annotations": [
        {"image_id": 7, "caption": "A dog runs far."},
        {"image_id": 42, "caption": "Two cats sleep well."},
        {"image_id": 99, "caption": "Not asked for."},
    ],
}


@pytest.fixture
def references(tmp_path):
    (tmp_path / "references.json").write_text(json.dumps(REFERENCES))
    return tmp_path / "references.json"


@needs_data
@pytest.mark.parametrize(
    ("file", "published", "ter"),
    [
        ("merge_flickr8k_3_128_1.tsv", (61.737, 42.779, 28.692, 19.090, 44.424, 47.510), 0.6427),
        ("merge_flickr8k_3_256_1.tsv", (60.502, 41.462, 27.821, 18.541, 44.185, 48.037), 0.6506),
    ],
)
def test_tanti_and_colleagues_published_scores_are_reproduced(cli, file, published, ter):
    result = cli("score", DATA / "tanti" / file, DATA / "tanti/references.tsv", "--json")
    scores = json.loads(result.out)
    names = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider")
    assert (result.status, scores["images"]) == (0, 1000)
    assert [scores[name] for name in names] == pytest.approx(published, abs=0.02)
    assert scores["ter"] == pytest.approx(ter, abs=0.001)


@pytest.mark.parametrize(
    "content",
    [
        '[{"image_id": 7, "caption": "a dog runs far"},'
        '{"image_id": 42, "caption": "two cats a b"}]',
        "7\ta dog runs far\n42\ttwo cats a b",
        "p/COCO_val2014_000000000042.jpg\ttwo cats a b\n"
        "p/COCO_val2014_000000000007.jpg\ta dog runs far",
    ],
)
def test_only_the_named_images_are_scored(tmp_path, references, content):
    (tmp_path / "captions").write_text(content)
    scores = capnet.score(tmp_path / "captions", references)
    assert (scores.images, scores.bleu1, scores.ter) == (2, 75, 0.25)


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        ("7\ta dog\n42\t\n5\ta bird", 1, "line 3: 5 has no reference"),
        ("5\ta bird", 2, "none of its images has a reference"),
        ("7\ta dog\n7\ta cat", 2, "line 2: a second caption"),
        ("7\ta dog", 0, "CIDEr needs a corpus"),
    ],
)
def test_what_cannot_be_scored_is_named(cli, tmp_path, references, content, status, message):
    (tmp_path / "captions.tsv").write_text(content)
    result = cli("score", tmp_path / "captions.tsv", references)
    assert result.status == status
    assert message in result.err


def test_scoring_needs_no_java_no_nltk_data_and_no_torch(tmp_path, references):
    code = (
        "import sys, nltk, capnet; nltk.data.path.clear();"
        "print(capnet.score(sys.argv[1], sys.argv[1]).bleu1, 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, references]
    done = subprocess.run(command, cwd=ROOT, env={"PATH": ""}, capture_output=True, check=True)
    assert done.stdout.split() == [b"100.0", b"False"]


def test_a_named_column_is_used_in_whichever_file_has_it(cli, tmp_path):
    (mine := tmp_path / "mine.csv").write_text("key,caption\n7,a dog\n8,a cat")
    (truth := tmp_path / "truth.csv").write_text("image,de,en\n7,Hund,a dog\n8,Katze,a cow")
    columns = ["--image-column", "key", "--caption-column"]
    assert json.loads(cli("score", mine, truth, *columns, "en", "--json").out)["bleu1"] == 75
    assert "no column 'eng'" in cli("score", mine, mine, *columns, "eng").err
    unclear = cli("score", truth, truth)
    assert unclear.status == 2
    assert "'image', 'de', 'en'. Name the photo's with --image-column and" in unclear.err
    assert unclear.err.endswith("with --caption-column\n")


def test_no_captions_and_no_references_are_refused():
    with pytest.raises(capnet.CapnetError, match="nothing to score"):
        capnet.score({}, objects={})
