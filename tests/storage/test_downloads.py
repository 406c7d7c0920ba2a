"""The real hub client, against a small hub on this machine."""

import errno
import hashlib
import io
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest
import safetensors.torch
import torch
from huggingface_hub import constants, file_download, hf_api, utils

from capnet import CapnetError
from capnet.encoders import describe, tower_files, weights
from capnet.encoders.tower_files import IMAGE, SIGLIP_1, TEXT
from capnet.storage.downloads import hub_file, url_file

COMMIT = "c" * 40
TIMM = {"input_size": [3, 64, 64], "crop_pct": 0.5, "interpolation": "bicubic"}
CONFIG = json.dumps({"pretrained_cfg": TIMM | {"mean": [0] * 3, "std": [1] * 3}}).encode()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Every repository has `files`, unless `refusal` holds a status and the hub's error code."""
    state = SimpleNamespace(files={"model.safetensors": b"weights", "config.json": CONFIG})
    state.refusal, state.unreachable, state.asked, state.sent = None, None, [], []
    state.bytes_sent, state.most_bytes = 0, None  # of ranges

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.asked.append(self.path)
            place = re.fullmatch(
                r".*/(resolve|revision|tree|paths-info)/(\w+)/?([^?]*).*", self.path
            )
            kind, revision, self.name = place.groups()
            commit = COMMIT if revision == "main" else revision
            files = [
                {"type": "file", "path": name, "rfilename": name, "size": len(content), "oid": "0"}
                for name, content in state.files.items()
            ]
            answers = {"tree": files, "revision": {"id": "a/b", "sha": commit, "siblings": files}}
            answers["paths-info"] = [file for file in files if file["path"] == "model.safetensors"]
            content = (
                json.dumps(answers[kind]).encode()
                if kind in answers
                else state.files.get(self.name, b"")
            )
            content = b"" if self.name == state.unreachable else content
            if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                is_cut_off = state.most_bytes and state.bytes_sent > state.most_bytes
                content = b"" if is_cut_off else content[int(span[1]) : int(span[2]) + 1]
                state.bytes_sent += len(content)
            status, code = state.refusal or ((200, "") if content else (404, "EntryNotFound"))
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())
            state.sent += [self.name] if self.name else []

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    state.url = f"http://127.0.0.1:{server.server_port}"
    template = state.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", state.url)
    monkeypatch.setattr(hf_api.api, "endpoint", state.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    # Before version 1, the client keeps a copy of the template, and a session that knows its mode.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    reset_sessions = getattr(utils, "reset_sessions", lambda: None)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))

    def go_offline():
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        reset_sessions()

    state.go_offline = go_offline
    reset_sessions()
    yield state
    reset_sessions()
    server.shutdown()
    server.server_close()


def test_siglip_trains_offline_with_nothing_but_its_weights(hub):
    hub_file(SIGLIP_1.repo, "model.safetensors", SIGLIP_1.revision)
    hub.go_offline()
    assert describe("siglip").weights.sha256 == hashlib.sha256(b"weights").hexdigest()


def test_what_captioning_downloads_is_enough_to_train_offline(hub, monkeypatch, tmp_path):
    hub.files["tokenizer.json"] = b"{}"
    trained_elsewhere = describe("resnet50", "owner/resnet")
    assert trained_elsewhere.weights.revision == COMMIT
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "another machine"))
    weights.locate(trained_elsewhere.weights)
    hub.go_offline()
    assert describe("resnet50", "owner/resnet") == trained_elsewhere
    assert trained_elsewhere.preprocessing.resize == 128
    assert hub_file("owner/resnet", "tokenizer.json", COMMIT).read_bytes() == b"{}"


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ((403, "GatedRepo"), "gated. Accept its terms on its page, and set HF_TOKEN"),
        ((401, "GatedRepo"), "gated"),
        ((404, "RepoNotFound"), "does not exist, or is private"),
        ((404, "EntryNotFound"), "does not exist"),
        ((501, ""), "HTTP 501. Try again later"),
    ],
)
def test_a_refusal_is_not_taken_for_being_offline(hub, refusal, advice):
    hub.refusal = refusal
    with pytest.raises(CapnetError, match=advice) as error:
        hub_file("owner/name", "model.safetensors")
    assert "offline" not in str(error.value)


def test_nor_is_a_missing_file_at_an_address(hub):
    with pytest.raises(CapnetError, match=r"does not exist.*Check its name$"):
        url_file(f"{hub.url}/resolve/main/absent.pth")


@pytest.mark.parametrize(
    "failure",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        RuntimeError(
            f"Data processing error: I/O error: {os.strerror(errno.ENOSPC)} (os error 28)"
        ),
    ],
)
def test_nor_is_a_full_disk(hub, monkeypatch, failure):
    def fail(*arguments, **keywords):
        raise failure

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(CapnetError, match=r"No space left.*set HF_HOME to another folder$"):
        hub_file("owner/name", "model.safetensors")


def test_offline_is_still_called_offline(hub):
    hub.go_offline()
    with pytest.raises(CapnetError, match="If this machine is offline"):
        hub_file("owner/name", "model.safetensors")


def test_large_weights_are_hashed_once_and_again_when_they_change(hub, monkeypatch, tmp_path):
    hashed, file_digest = [], weights.file_digest
    monkeypatch.setattr(weights, "_SLOW_TO_HASH", 1)
    monkeypatch.setattr(weights, "file_digest", lambda p: hashed.append(p) or file_digest(p))
    blob = hub_file("owner/name", "model.safetensors").resolve()
    blob.symlink_to(blob.rename(tmp_path / ("e" * 64)))  # as with Xet, not named by its SHA-256
    pinned = describe("siglip", "owner/name").weights
    path = weights.locate(pinned)
    assert (pinned.sha256, len(hashed)) == (hashlib.sha256(b"weights").hexdigest(), 1)
    before = path.stat()
    path.write_bytes(b"we\0\0hts")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(CapnetError, match=r"damaged.*Delete"):
        weights.locate(pinned)


@pytest.fixture
def published(hub, monkeypatch):
    """A file with two towers, pinned as SigLIP's is. It gives the tensors."""
    tensors = {f"{tower}.{n}": torch.randn(100, 10) for tower in (IMAGE, TEXT) for n in range(5)}
    content = hub.files["model.safetensors"] = safetensors.torch.save(tensors)
    digests = {}
    for tower in (IMAGE, TEXT):
        tower_files._copy_tensors(io.BytesIO(content), made := io.BytesIO(), tower, "")
        digests[tower] = hashlib.sha256(made.getvalue()).hexdigest()
    pinned = SIGLIP_1._replace(sha256=hashlib.sha256(content).hexdigest(), towers=digests)
    monkeypatch.setitem(tower_files.PUBLISHED, pinned.repo, pinned)
    monkeypatch.setattr(tower_files, "_BLOCK_BYTES", 4000)
    return tensors


def test_each_tower_is_fetched_alone_when_it_is_first_needed(hub, published, caplog):
    pinned = describe("siglip").weights
    assert hub.asked == []
    for count, tower in enumerate((IMAGE, TEXT), 1):
        tensors = weights.read_state_dict(weights.locate(pinned, tower))
        assert list(tensors) == [f"{tower}.{n}" for n in range(5)]
        assert all(torch.equal(tensor, published[name]) for name, tensor in tensors.items())
        assert count * 20_000 < hub.bytes_sent < count * 21_000
    assert "downloading the text tower of google/siglip-base-patch16-224" in caplog.text
    hub.go_offline()
    assert weights.locate(pinned, IMAGE).is_file()


def test_a_towers_download_goes_on_where_it_stopped(hub, published):
    pinned, hub.most_bytes = describe("siglip").weights, 10_000
    with pytest.raises(CapnetError, match="cannot download"):
        weights.locate(pinned, IMAGE)
    hub.most_bytes, hub.bytes_sent = None, 0
    tensors = weights.read_state_dict(weights.locate(pinned, IMAGE))
    assert torch.equal(tensors[f"{IMAGE}.4"], published[f"{IMAGE}.4"])
    assert hub.bytes_sent < 10_000


def test_a_tower_with_another_digest_is_not_kept(hub, published):
    pinned, good = describe("siglip").weights, hub.files["model.safetensors"]
    hub.files["model.safetensors"] = good[:-4] + b"oops"
    with pytest.raises(CapnetError, match="arrived damaged"):
        weights.locate(pinned, IMAGE)
    hub.files["model.safetensors"] = good
    (path := weights.locate(pinned, IMAGE)).write_bytes(b"rotten")
    with pytest.raises(CapnetError, match=f"damaged.*Delete .*{path.name}"):
        weights.locate(pinned, IMAGE)


def test_a_whole_file_serves_both_towers_offline(hub, published):
    whole = hub_file(SIGLIP_1.repo, "model.safetensors", SIGLIP_1.revision)
    hub.go_offline()
    assert {weights.locate(describe("siglip").weights, t) for t in (IMAGE, TEXT)} == {whole}


def test_offline_without_a_tower_says_where_the_file_goes(hub, published):
    hub.go_offline()
    with pytest.raises(CapnetError, match=r"offline, fetch that file.*224.model\.safetensors"):
        weights.locate(describe("siglip").weights, IMAGE)


@pytest.mark.parametrize("tower", [IMAGE, TEXT])
def test_the_pinned_digests_are_those_of_the_published_towers(siglip, tower, tmp_path):
    with open(siglip, "rb") as source, open(tmp_path / "tower", "wb") as target:
        tower_files._copy_tensors(source, target, tower, "")
    assert weights.file_digest(tmp_path / "tower") == SIGLIP_1.towers[tower]
    (tmp_path / "tower").unlink()
