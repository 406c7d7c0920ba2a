"""Every example in the manual that needs no outside data, run as it is written.

The examples name files such as `holiday/` and `story.txt`. Each block gets a folder that has them.
"""

import json
import random
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import capnet
from capnet.model.folder import SHIPPED
from tests.support import describe, draw, write_csv
from tests.test_docs import PAGES, tokens

# Datasets, accounts and installs; the project's own tools, which have their own tests.
OUTSIDE = re.compile(
    r"data/flickr8k|--data (flickr8k|data|CORPUS|TEXTBOOK)\b|USER/|\bhf "
    r"|pip install|apt-get|tensorboard|-m (pytest|tools|benchmarks)|\.ci/run|nproc-per-node"
)
DOCUMENTED_SERVER = "http://127.0.0.1:8000"
PHOTOS = ("photo.jpg", "a.jpg", "b.jpg", "b.heic", "dog.jpg", "rex1.jpg", "rex2.jpg")
FOLDERS = ("holiday", "archive", "dataset", "set", "photos", "my-things/Rex", "my-photos", "pets")
STORY = "Mayor Ada Finch opened the new bridge on Monday. Luis García cut the ribbon on the bridge."


def examples():
    for page in PAGES:
        if page.name == "deploying.md":
            continue  # test_many_machines.py and exporting/ run these, and check their results
        for block in tokens(page):
            if block.info == "sh":
                lines = block.content.replace("\\\n", " ").splitlines()
                steps = [line for line in lines if not OUTSIDE.search(line)]
                if any("--out " in line for line in lines if line not in steps):
                    continue  # the rest would need that run
            else:
                steps = [block.content] if block.info == "python" else []
            if steps:
                marks = [pytest.mark.slow] if "--out " in "".join(steps) else []
                name = f"{page.name}:{block.map[0] + 1}"
                yield pytest.param(block.info, steps, id=name, marks=marks)


@pytest.fixture
def workplace(tmp_path, monkeypatch, siglip_cache, corpus):
    import pillow_heif

    monkeypatch.chdir(tmp_path)
    pictures = [draw(colour, "circle", random.Random(0)) for colour in ("red", "blue")]
    for name in PHOTOS:
        picture = pictures[name.startswith("b")]
        (pillow_heif.from_pillow(picture) if name.endswith("heic") else picture).save(name)
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(parents=True)
        for name in ("a.jpg", "b.jpg"):
            shutil.copy(name, folder)
    rows = [("Bild", "notes.en"), ("a.jpg", "my red ball"), ("b.jpg", "my blue ball")]
    write_csv(tmp_path / "pets/pets.csv", rows)
    shutil.copytree(SHIPPED, "runs/mine", copy_function=lambda a, b: (tmp_path / b).symlink_to(a))
    shutil.copytree(corpus, "my-corpus")
    shutil.copytree("photos", "site")
    texts = {
        "site/index.md": "![](a.jpg)\n",
        "species.txt": "robin\nwren\n",
        "story.txt": STORY,
        "story.html": f'<meta charset="utf-8"><p>{STORY}</p>',
        "captions.tsv": "a.jpg\ta red ball\nb.jpg\ta ball\n",
        "references.json": json.dumps({"a.jpg": ["a red ball"], "b.jpg": ["a blue ball"]}),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


@pytest.fixture
def start_server():
    """Runs `capnet serve` on a free port, and gives its address."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "capnet", "serve", *arguments, "--port=0"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        address = processes[-1].stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        return address

    yield start
    for process in processes:
        process.terminate()
        process.communicate()


@pytest.mark.parametrize(("language", "steps"), list(examples()))
def test_the_example_runs(language, steps, workplace, start_server, cli, request):
    if any("capnet news" in step for step in steps):
        request.getfixturevalue("english")
    server = None
    for step in steps:
        if DOCUMENTED_SERVER in step.partition("#")[0]:
            server = server or start_server("holiday")
            step = step.replace(DOCUMENTED_SERVER, server)
        if language == "python":
            exec(step, {"capnet": capnet})
            continue
        step = step.replace("python train.py", "capnet train")
        program, *arguments = shlex.split(
            step.replace("python infer.py", "capnet caption").removesuffix("&"), comments=True
        )
        if program != "capnet":
            step = step.replace("curl ", "curl --fail --noproxy 127.0.0.1 ")
            subprocess.run(
                step.replace("| capnet", f"| {sys.executable} -m capnet"), shell=True, check=True
            )
        elif arguments[0] == "serve":
            server = start_server(*arguments[1:])
        else:
            if "--out" in arguments:
                for folder in ("holiday", "my-photos"):
                    describe(f"{folder}/a.jpg", text="my red ball")
                    describe(f"{folder}/b.jpg", text="my blue ball")
                shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
            if "--clear" in arguments:  # not the cache that the other tests share
                request.getfixturevalue("monkeypatch").setenv("CAPNET_CACHE", str(workplace / "c"))
            result = cli(*arguments)
            assert result.status == 0 or (result.status, arguments[0]) == (1, "alt"), result.err
