"""An endpoint on loopback that returns its input noise as an image."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image


class NoiseImageHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        noise = np.frombuffer(base64.b64decode(request["noise"]), "<f4").reshape(request["noise_shape"])
        pixels = (128 + 40 * noise[:3]).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
        Image.fromarray(pixels.repeat(2, axis=0).repeat(2, axis=1)).save(body := io.BytesIO(), "PNG")
        self.send_response(200)
        self.send_header("Content-Length", str(body.tell()))
        self.end_headers()
        self.wfile.write(body.getvalue())

    def log_message(self, *_):
        pass


@contextmanager
def serve_endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), NoiseImageHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/generate"
        finally:
            server.shutdown()
