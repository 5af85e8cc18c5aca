"""`python websocket.py URL TOKEN`: relays lines between stdio and the daemon's WebSocket, which the web UI uses."""

import os
import sys
import threading

from websockets.sync.client import connect


def main(url: str, token: str) -> None:
    address = f"ws{url.removeprefix('http')}/v1/socket"
    with connect(address, subprotocols=["yuuki", f"bearer.{token}"], max_size=None, proxy=None) as link:

        def relay_commands() -> None:
            for line in sys.stdin.buffer:
                link.send(line, text=True)
            link.close()

        threading.Thread(target=relay_commands, daemon=True).start()
        for message in link:
            print(message.rstrip("\n"), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
