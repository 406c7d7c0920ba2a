import base64
import socket
import time

SHAPES = {"circle": "a circle", "square": "a square", "triangle": "an equal triangle"}
CIRCLE, SQUARE = "a blue circle on white", "a blue square on white"
TRIANGLE = "a blue equal triangle on white"


def wait_until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def uploads(*paths):
    return [("photos", (path.name, path.read_bytes())) for path in paths]


def in_base64(path):
    return base64.b64encode(path.read_bytes()).decode()


def data_url(path):
    return f"data:image/png;base64,{in_base64(path)}"


def begin_request(url, path, length, body=b"", content_type="application/json"):
    """A connection on which a POST has been sent as far as `body`."""
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=400)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + body)
    return connection


def cards(client):
    """By name, once every photo has been captioned."""
    wait_until(lambda: client.get("/review/status").json()["pending"] == 0)
    ids = ",".join(client.get("/review/photos").json())
    return {card["name"]: card for card in client.get(f"/review/cards?ids={ids}").json()}


def edit(client, card, **changes):
    fields = {name: card[name] for name in ("content", "version", "text", "keywords")} | {
        "accept": True
    }
    return client.put(f"/review/photos/{card['id']}", json=fields | changes)
