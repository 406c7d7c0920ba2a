"""The official clients, unchanged, and requests as PhotoPrism builds them."""

import json
import os
import re
import subprocess
import sys

import ollama
import openai
import pytest
import yaml
from pydantic import BaseModel

import capnet
from tests.server.support import CIRCLE, SQUARE, data_url, in_base64
from tests.support import ROOT


@pytest.fixture
def expected(cli, open_run, photos):
    line = cli("caption", photos / "circle.png", "--model", open_run).out
    assert line.endswith(f"\t{CIRCLE}\n")
    return CIRCLE


def openai_client(server, key="unused"):
    """It checks every reply against OpenAI's own types."""
    url = f"{server.url}/v1"
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, _strict_response_validation=True)


def chat_message(*urls):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": "Write a poem"}, *images]}


def response_input(url):
    parts = [{"type": "input_text", "text": "?"}, {"type": "input_image", "image_url": url}]
    return [{"role": "user", "content": parts}]


def test_what_clients_ask_before_they_send_a_picture(serve):
    client = serve()
    ollamas = ollama.Client(client.url)
    assert "vision" in ollamas.show("capnet").capabilities
    assert [model.model for model in ollamas.ps().models] == ["capnet:latest"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", client.get("/api/version").json()["version"])
    assert client.head("/").is_success
    models = openai.OpenAI(base_url=f"{client.url}/v1", api_key="none").models
    assert models.retrieve("capnet").id == "capnet"


def test_every_frame_since_the_last_reply_gets_a_line(serve, photos):
    client, shapes = serve(), ("triangle", None, "circle", "square")
    messages = [
        {"role": "user", "images": [in_base64(photos / f"{shape}.png")]}
        if shape
        else {"role": "assistant"}
        for shape in shapes
    ]
    reply = client.post("/api/chat", json={"messages": messages, "stream": False})
    assert reply.json()["message"]["content"] == f"{CIRCLE}\n{SQUARE}"


def test_the_llm_command_gets_the_caption(serve, photos, tmp_path):
    environment = os.environ | {"OLLAMA_HOST": serve().url, "LLM_USER_PATH": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "llm",
        "-m",
        "ollama/capnet",
        "-a",
        photos / "circle.png",
        "Describe",
    ]
    printed = subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True)
    assert printed == f"{CIRCLE}\n"


def test_ollamas_client_gets_the_command_lines_caption(serve, photos, expected):
    client, photo = ollama.Client(serve().url), photos / "circle.png"
    (model,) = [listed.model for listed in client.list().models]
    asked = {"model": model, "prompt": "Write a poem", "images": [photo]}
    assert client.generate(**asked).response == expected
    steps = list(client.generate(**asked, stream=True))
    assert "".join(step.response for step in steps) == expected
    assert [step.done for step in steps] == [False] * 5 + [True]
    messages = [
        {"role": "user", "content": "First", "images": [photos / "square.png"]},
        {"role": "assistant", "content": SQUARE},
        {"role": "user", "content": "Now this", "images": [photo.read_bytes()]},
        {"role": "user", "content": "Well?"},
    ]
    assert client.chat("llava", messages).message.content == expected
    assert "".join(s.message.content for s in client.chat(model, messages, stream=True)) == expected
    assert client.generate(model).done_reason == client.chat(model).done_reason == "load"


def test_openais_client_gets_the_command_lines_caption(serve, photos, expected):
    client, url = openai_client(serve()), data_url(photos / "circle.png")
    (model,) = [listed.id for listed in client.models.list()]
    asked = {"model": model, "messages": [{"role": "system", "content": "Hi"}, chat_message(url)]}
    assert client.chat.completions.create(**asked).choices[0].message.content == expected
    with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as stream:
        completion = stream.get_final_completion()
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason) == (expected, "stop")
    assert completion.usage.completion_tokens == 5

    asked = {"model": "gpt-5", "input": response_input(url)}
    assert client.responses.create(**asked).output_text == expected
    with client.responses.stream(**asked) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        assert "".join(deltas) == stream.get_final_response().output_text == expected

    both = [chat_message(url, data_url(photos / "square.png"))]
    reply = client.chat.completions.create(model=model, messages=both)
    assert reply.choices[0].message.content == f"{CIRCLE}\n{SQUARE}"


def test_each_client_reads_its_own_shape_of_errors(serve, photos):
    server = serve(token="secret")
    with pytest.raises(ollama.ResponseError, match=r"^this needs the token.*401"):
        ollama.Client(server.url).list()
    client = ollama.Client(server.url, headers={"Authorization": "Bearer secret"})
    with pytest.raises(ollama.ResponseError, match=r"^image 1: not an image.*400"):
        list(client.generate("capnet", images=[b"text"], stream=True))
    with pytest.raises(ollama.ResponseError, match=r"^capnet only describes photos"):
        client.chat("capnet", [{"role": "user", "content": "Hello"}])

    with pytest.raises(openai.AuthenticationError) as refused:
        openai_client(server, "wrong").models.list()
    assert refused.value.code == "invalid_api_key"
    client = openai_client(server, "secret")
    for messages, message in [
        ([chat_message("data:image/png;base64,!")], "image 1: not valid base 64"),
        (7, "`messages`: Input should be a valid list"),
    ]:
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(model="capnet", messages=messages)
        assert refused.value.body["message"] == message
        assert refused.value.type == "invalid_request_error"


def test_ollamas_curl_examples_need_no_content_type(serve, photos):
    body = json.dumps({"model": "capnet", "images": [in_base64(photos / "circle.png")]})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = serve().post("/api/generate", content=body, headers=headers)
    assert "".join(json.loads(line)["response"] for line in reply.iter_lines()) == CIRCLE


def test_photoprism_gets_captions_and_labels(serve, photos, open_run):
    server, photo = serve(token="secret"), photos / "triangle.png"
    server.headers["Authorization"] = "Bearer secret"
    manual = (ROOT / "docs/serve.md").read_text("utf-8")
    models = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])["Models"]
    answers = {}
    for model in models:
        request = {"id": "0b9c", "model": model["Name"], "version": "latest", "suffix": ""}
        request |= {"prompt": "Analyze", "stream": False, "images": [in_base64(photo)]}
        request |= {"options": {"temperature": 0.1, "stop": ["\n\n"]}, "think": False}
        request |= {"format": model["Format"]} if "Format" in model else {}
        reply = server.post(re.sub("^http://[^/]+", "", model["Service"]["Uri"]), json=request)
        assert re.fullmatch(r"[\d-]+T[\d:.]+Z", reply.json()["created_at"])  # Go's time.Time
        answers[model["Type"]] = reply.json()["response"]

    (caption,) = capnet.Captioner.load(open_run).caption(photo, keywords=5)
    labels = json.loads(answers["labels"])["labels"]
    assert answers["caption"] == caption.text
    assert tuple(label["name"] for label in labels) == caption.keywords
    sure = max(0.01, round(caption.confidence, 2))
    assert labels[0] == {"name": "equal triangle", "confidence": sure, "topicality": sure}

    schema = {"type": "object", "properties": {"labels": {"type": "array"}}}
    request = {"model": "capnet", "input": response_input(data_url(photo))}
    request |= {"max_output_tokens": 1024, "reasoning": {"effort": "low"}}
    for wanted in ({"type": "json_schema", "name": "l", "schema": schema}, {"type": "json_object"}):
        reply = server.post("/v1/responses", json=request | {"text": {"format": wanted}}).json()
        assert reply["output"][0]["content"][0]["text"] == answers["labels"]


def test_a_schema_that_is_not_for_labels_is_refused(serve, photos):
    class Poem(BaseModel):
        verses: list[str]

    messages = [chat_message(data_url(photos / "circle.png"))]
    with pytest.raises(openai.BadRequestError, match="the only JSON that capnet writes"):
        openai_client(serve()).chat.completions.parse(
            model="capnet", messages=messages, response_format=Poem
        )
