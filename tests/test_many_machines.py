"""A captioner that travels to other processes, by itself and in Ray Data and `datasets`."""

import math
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pandas
import pytest
import torch

import capnet
from capnet import captioner as captioner_module
from capnet.model.folder import load_model, save_model
from capnet.request import Request
from capnet.runtime import workers
from tests.support import CAPTION, DATA, ROOT, deploying_example, draw_dataset


@pytest.fixture(autouse=True)
def nothing_loaded():
    captioner_module._loaded_once.cache_clear()


def test_it_travels_without_its_weights_and_loads_once(trained, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(trained.folder.parent)
    sent = pickle.dumps(capnet.Captioner.load(trained.folder.name, no_cache=True))
    monkeypatch.chdir(tmp_path)
    first, second = pickle.loads(sent), pickle.loads(sent)
    assert len(sent) < 1000
    assert first.model is second.model
    assert first.extractor.encoder.no_cache
    assert first.caption(folder / "b.png")[0].text == CAPTION


def test_its_names_go_with_it_and_need_no_files(open_run, folder, tmp_path):
    (listed := tmp_path / "names.txt").write_text("Red circle\n")
    example = shutil.copy(folder / "b.png", tmp_path)
    own = capnet.Captioner.load(open_run, names=[listed, {"Rex": [example]}], only_names=True)
    expected, sent = own.caption(folder / "b.png", keywords=2), pickle.dumps(own)
    os.remove(listed)
    os.remove(example)
    assert "Rex" in expected[0].text
    assert pickle.loads(sent).caption(folder / "b.png", keywords=2) == expected
    assert "Rex" not in pickle.loads(pickle.dumps(capnet.Captioner.load(open_run))).vocabulary


def test_a_model_that_has_changed_since_is_refused(trained, tmp_path):
    save_model(model := load_model(trained.folder), tmp_path)
    sent = pickle.dumps(capnet.Captioner.load(tmp_path))
    model.network.image.mean += 1
    save_model(model, tmp_path)
    with pytest.raises(capnet.CapnetError, match="not the model that the captioner was loaded"):
        pickle.loads(sent)


def test_each_cell_of_a_table_is_a_row_of_results(trained, folder):
    path = str(folder / "b.png")
    content = (folder / "b.png").read_bytes()
    good = [{"bytes": content, "path": "gone.png"}, {"bytes": None, "path": path}, content, path]
    bad = [{"bytes": b"text", "path": path}, {"bytes": None, "path": None}, None, str(folder)]
    captioner = capnet.Captioner.load(trained.folder)
    columns = captioner.columns(good + bad)
    assert columns["caption"] == [CAPTION] * 4 + [""] * 4
    assert list(map(math.isnan, columns["confidence"])) == [False] * 4 + [True] * 4
    assert columns["error"] == [
        *[""] * 4,
        "not an image in a format that capnet reads",
        *["it holds neither bytes nor a path"] * 2,
        "a folder, not a photo",
    ]
    assert captioner.caption(good[0])[0].text == CAPTION
    assert captioner.columns([]) == {name: [] for name in columns}


def in_new_thread(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def test_no_search_runs_on_torchs_own_threads(gated, shapes, monkeypatch):
    """They spin for each other, which a busy machine makes many times slower."""
    seen, captions, before = [], Request._captions, torch.get_num_threads()
    monkeypatch.setattr(
        Request, "_captions", lambda *a: seen.append(torch.get_num_threads()) or captions(*a)
    )
    torch.set_num_threads(3)
    try:
        captioner, photos = capnet.Captioner.load(gated.folder), sorted(shapes.glob("*.png"))[:100]
        fresh, cached = captioner.caption(photos), captioner.caption(photos)
        assert (torch.get_num_threads(), in_new_thread(torch.get_num_threads)) == (3, 3)
    finally:
        torch.set_num_threads(before)
    assert fresh == cached
    assert [caption.image for caption in cached] == list(map(str, photos))
    assert set(seen) == {1}


def test_a_containers_quota_bounds_the_workers(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    monkeypatch.setattr(workers, "allowed_cores", lambda: 5)
    assert workers.workers().threads == 5


def run_job(source, folder, model):
    """In a process of its own, where the shipped model's place is taken by `model`."""
    source = source.replace("Captioner.load()", f"Captioner.load({str(model)!r})")
    (folder / "job.py").write_text(source)
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is running.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "HF_HOME": huggingface_hub.constants.HF_HOME,
        "PYTHONPATH": str(ROOT),
        "OMP_NUM_THREADS": "2",
        "RAY_USAGE_STATS_ENABLED": "0",
        "HF_DATASETS_CACHE": str(folder / "datasets"),
        "HF_HUB_OFFLINE": "1",
    }
    done = subprocess.run(
        [sys.executable, "job.py"], cwd=folder, env=environment, capture_output=True, timeout=500
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]


def with_broken_files(folder):
    (folder / "empty.png").touch()
    (folder / "text.jpg").write_text("not a photo")
    (folder / "cut.png").write_bytes(min(folder.glob("0*")).read_bytes()[:100])


def check_rows(rows, cli, folder, model):
    result = cli("caption", folder, "--model", model)
    lines = (line.split("\t") for line in result.out.splitlines())
    expected = {os.path.basename(path): caption for path, caption in lines}
    expected |= dict.fromkeys(["empty.png", "text.jpg", "cut.png"], "")
    found = zip(rows.path.map(os.path.basename), rows.caption, strict=True)
    assert sorted(found) == sorted(expected.items())
    assert list(rows.error != "") == list(rows.caption == "")


@pytest.fixture(params=["tiny", pytest.param("shipped", marks=pytest.mark.slow)])
def model(request, tmp_path):
    """And 400 photos for it, real ones where it is the shipped one."""
    if request.param == "tiny":
        draw_dataset(tmp_path / "photos", 400)
        (tmp_path / "photos/captions.csv").unlink()
        model = request.getfixturevalue("trained").folder
    else:
        if not DATA.is_dir():
            pytest.skip("the real datasets are not here")
        request.getfixturevalue("siglip_cache")
        (tmp_path / "photos").mkdir()
        for number, example in enumerate(capnet.load_dataset(DATA / "flickr8k").dev[:400]):
            shutil.copy(example.photo, tmp_path / f"photos/{number:04d}.jpg")
        model = "shipped"
    with_broken_files(tmp_path / "photos")
    return model


# The worker that gets the fourth batch is killed with it. Workers need the tests' tiny encoder.
_KILLING = """
import os, signal, ray
ray.init(
    "local",
    num_cpus=2,
    include_dashboard=False,
    _node_ip_address="127.0.0.1",
    runtime_env={"worker_process_setup_hook": "tests.support.tiny_network"},
)
import tests.support

def and_die_once(function):
    def dying(batch):
        with open("batches", "a") as file:
            print(os.getpid(), file=file)
        if len(open("batches").readlines()) >= 4 and not os.path.exists("killed"):
            open("killed", "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return function(batch)
    return dying
"""


def test_ray_gives_each_photo_once_though_a_worker_is_killed(cli, model, tmp_path):
    job = deploying_example("ray").replace(
        "map_batches(caption", "map_batches(and_die_once(caption)"
    )
    run_job(_KILLING + job, tmp_path, model)
    assert (tmp_path / "killed").exists()
    assert len(set((tmp_path / "batches").read_text().split())) >= 2
    check_rows(pandas.read_parquet(tmp_path / "captions"), cli, tmp_path / "photos", model)


@pytest.mark.parametrize("model", ["tiny"], indirect=True)
def test_datasets_maps_in_two_processes(cli, model, tmp_path):
    files = sorted((tmp_path / "photos").iterdir())
    cells = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    table = pandas.DataFrame({"image": cells, "path": [file.name for file in files]})
    table.to_parquet(tmp_path / "photos.parquet")
    run_job("import tests.support\n" + deploying_example("datasets"), tmp_path, model)
    check_rows(pandas.read_parquet(tmp_path / "captions.parquet"), cli, tmp_path / "photos", model)
