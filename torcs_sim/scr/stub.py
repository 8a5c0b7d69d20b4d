"""What the stand-in's commands run: `python -IS stub.py SOCKET WORDS...`.

It passes its words to the `serve-scr` that listens there, and lives until that answers with an error or hangs up.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    request = json.dumps([os.getcwd(), *sys.argv[2:]]).encode()  # noqa: PTH109
    folder, name = os.path.split(sys.argv[1])
    os.chdir(folder)  # a socket's path is limited to 107 bytes
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        try:
            link.connect(name)
            link.send(request)
            sys.exit(link.recv(2**16).decode() or 0)
        except ConnectionError, KeyboardInterrupt:
            sys.exit(1)
