"""Captions the video or image that is posted to it, with one model for all requests.

    python examples/web_service.py RUN 8000
    curl --data-binary @new.mp4 http://127.0.0.1:8000/new.mp4

It listens on this machine only, and has no log-in. Put a proxy before it to serve others.
"""

import json
import sys
import tempfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import capsprout

MOST_BYTES = 200_000_000


class Handler(BaseHTTPRequestHandler):
    model: capsprout.Model
    timeout = 60

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MOST_BYTES:
            problem = f"send a file of at most {MOST_BYTES} bytes, with its length"
            return self.answer(HTTPStatus.BAD_REQUEST, {"error": problem})
        with tempfile.TemporaryDirectory() as folder:
            # Of the client's name only the ending is used, which tells images from videos.
            clip = Path(folder, "clip").with_suffix(Path(self.path).suffix[:8])
            clip.write_bytes(self.rfile.read(int(length)))
            try:
                [row] = self.model.caption(clip, progress=False)
            except capsprout.UnreadableClipsError:
                problem = "this is no video or image that can be read"
                return self.answer(HTTPStatus.UNPROCESSABLE_ENTITY, {"error": problem})
        found = {"caption": row["caption"], "label": row["label"], "confidence": row["confidence"]}
        self.answer(HTTPStatus.OK, found)

    def answer(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    Handler.model = capsprout.Model.load(sys.argv[1])
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
