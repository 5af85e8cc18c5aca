"""`python -m tests.support.http_bridge URL TOKEN`: stdin's lines become POSTs, and the event stream becomes stdout.

It exits when the stream ends, which the end of stdin asks for. `SSL_CERT_FILE` names an authority to trust.
"""

import http.client
import os
import select
import sys
import threading
from urllib.parse import urlsplit

LINE_BYTES = 32 << 20
KEPT_BYTES = 1024


def request(connection, method, path, token, body=None):
    connection.request(method, path, body, {"Authorization": f"Bearer {token}"})
    return connection.getresponse()


def connect(url):
    parts = urlsplit(url)
    return (http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection)(parts.netloc)


def bodies():
    """Whole lines, as many as have arrived. A line far past the limit loses its middle, so that a body can hold it."""
    partial = bytearray()
    while data := os.read(0, 1 << 16):
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            yield bytes(partial + whole + newline)
            partial.clear()
        partial += rest
        del partial[LINE_BYTES + KEPT_BYTES : -KEPT_BYTES]
    if partial:
        yield bytes(partial)


def relay_commands(url, token, path):
    connection = connect(url)

    def send(method, body=None):
        try:
            response = request(connection, method, path, token, body)
        except ConnectionError:  # The daemon may close a connection that is idle.
            connection.close()
            response = request(connection, method, path, token, body)
        answer = response.read()
        # Once the stream has ended, the other thread has the last word.
        if response.status not in (202, 404):
            print(answer.decode(), file=sys.stderr, flush=True)
            os._exit(1)

    try:
        for body in bodies():
            send("POST", body)
        send("DELETE")
    except OSError:
        pass


def exit_when_stdout_closes():
    poll = select.poll()
    poll.register(1, 0)
    poll.poll()
    os._exit(0)


def relay_events(stream):
    partial, named = b"", False
    while data := stream.read1(1 << 16):
        *lines, partial = (partial + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data: ") and not named:
                sys.stdout.buffer.write(line[6:] + b"\n")
            named = line.startswith(b"event: ")
        sys.stdout.buffer.flush()


def main(url, token):
    stream = request(connect(url), "GET", "/v1/stream", token)
    if stream.status != 200:
        print(stream.read().decode(), file=sys.stderr, flush=True)
        return 1
    threading.Thread(target=relay_commands, args=(url, token, stream.headers["Location"]), daemon=True).start()
    threading.Thread(target=exit_when_stdout_closes, daemon=True).start()
    try:
        relay_events(stream)
    except BrokenPipeError:
        return 0
    except (OSError, http.client.HTTPException):
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
