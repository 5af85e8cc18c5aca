"""A device, on plain HTTP requests."""

import http.client
import json
import socket
from urllib.parse import urlsplit

from tests.support import PATIENCE
from tests.support.view import is_final, matches, parse_line


def body_of(*commands):
    return b"".join(json.dumps(command).encode() + b"\n" for command in commands)


class Remote:
    def __init__(self, url, cleanup, token=None, tls=None):
        self.url, self.token, self._cleanup, self._tls = url, token, cleanup, tls
        self.port = urlsplit(url).port

    def send(self, method, path, body=None, **headers):
        """The response, unread. A header's name has _ for -, and None leaves it out."""
        if self._tls:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=self._tls)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        self._cleanup.callback(connection.close)
        headers = {"Authorization": self.token and f"Bearer {self.token}", **headers}
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items() if v is not None})
        response = connection.getresponse()
        response.hang_up = connection.close
        return response

    def refusal(self, *args, **headers):
        return refusal_in(self.send(*args, **headers))

    def paired(self, code, **fields):
        response = self.send("POST", "/v1/pair", body_of({"code": code, **fields}))
        assert response.status == 200, response.read()
        claimed = json.load(response)
        device = Remote(self.url, self._cleanup, claimed["token"], self._tls)
        device.id = claimed["deviceId"]
        return device

    def lines(self, *commands, **headers):
        """What a POST without a stream gets."""
        response = self.send("POST", "/v1/commands", body_of(*commands), **headers)
        assert response.status == 200, response.read()
        lines = [parse_line(line) for line in response]
        response.hang_up()
        return lines

    def answer(self, op, **fields):
        return next(line for line in self.lines({"op": op, **fields}) if line["type"] in ("reply", "error"))

    def request(self, op, **fields):
        answer = self.answer(op, **fields)
        assert answer["type"] == "reply", answer
        return answer["result"]

    def stream(self, after=None):
        """`after` is a stream that has ended, whose view the new one goes on with."""
        response = self.send("GET", "/v1/stream", Last_Event_ID=after and after.last_id)
        assert response.status == 200, response.read()
        return Stream(self, response, after.view if after else {})

    def raw(self, data=b""):
        opened = self._cleanup.enter_context(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        opened.sendall(data)
        return opened

    def head(self, method, path, *headers):
        lines = [f"{method} {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {self.token}", *headers]
        return "\r\n".join([*lines, "", ""]).encode()


def refusal_in(response):
    """The status and the code, of a response or of a socket's next one."""
    if isinstance(response, socket.socket):
        response = http.client.HTTPResponse(response)
        response.begin()
    error = json.load(response)
    assert response.headers["Content-Type"] == "application/json"
    assert error.keys() == {"type", "id", "code", "message"} and error["type"] == "error"
    return response.status, error["code"]


class Stream:
    """It reads only when asked to, so a test decides where it stalls or breaks."""

    def __init__(self, remote, response, view):
        self._remote, self._response, self.view = remote, response, view
        self.path, self.close = response.headers["Location"], response.hang_up
        self.lines, self.last_id = [], ""
        assert self._event() == {"event": "stream", "data": f'{{"type":"stream","path":"{self.path}"}}'}

    def post(self, *commands):
        response = self._remote.send("POST", self.path, body_of(*commands))
        assert (response.status, json.load(response)) == (202, {})
        response.hang_up()

    def request(self, op, **fields):
        self.post({"op": op, "id": op, **fields})
        return self.until("reply", id=op)["result"]

    def until(self, kind, /, **fields):
        return self._first(lambda line: matches(line, kind, fields))

    def ending(self, run_id):
        return self._first(lambda line: line["id"] == run_id and is_final(line))

    def records(self, kind, /, **fields):
        return [record for record in self.view.values() if matches(record, kind, fields)]

    def _first(self, wanted):
        found = next(filter(wanted, self), None)
        assert found, f"the stream ended after {self.lines[-5:]}"
        return found

    def __iter__(self):
        while (event := self._event()) is not None:
            if "data" in event:
                self.lines.append(line := parse_line(event["data"].encode() + b"\n"))
                if "seq" in line:
                    assert line["seq"] >= self.view.get(line["id"], line)["seq"], "a record went back"
                    self.view[line["id"]] = dict(line)
                elif line["type"] == "delta":
                    self.view[line["id"]][line["field"]] += line["text"]
                yield line

    def _event(self):
        fields = {}
        for line in self._response:
            if line == b"\n":
                self.last_id = fields.pop("id", self.last_id)
                return fields
            name, _, value = line.decode().removesuffix("\n").partition(": ")
            assert name not in fields
            fields[name] = value
        return None
