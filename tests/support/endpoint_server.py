"""A loopback endpoint that serves a stock pipeline in the documented request format."""

import base64
import io
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import torch

from tests.support import stock


class EndpointServer(ThreadingHTTPServer):
    """Records its requests, and can simulate a faulty endpoint.

    Args:
        model: The pipeline's directory.
        transform_noise: Replaces the noise of each request.
        override_response: Takes a request and the number of requests so far. If it returns a status and headers, they
            are sent with the prompt as the body, instead of an image.
        noise_shape: If set, the server takes no noise, and draws its own in this shape from the request's seed.
        request_overrides: Fields that replace those of each request.
    """

    request_queue_size = 64

    def __init__(
        self,
        model,
        transform_noise=lambda noise: noise,
        override_response=lambda request, request_count: None,
        noise_shape=None,
        **request_overrides,
    ):
        super().__init__(("127.0.0.1", 0), EndpointHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/generate"
        self.pipeline = stock.load_pipeline(model)
        self.transform_noise, self.override_response = transform_noise, override_response
        self.noise_shape, self.request_overrides = noise_shape, request_overrides
        self.pipeline_lock, self.statistics_lock = threading.Lock(), threading.Lock()
        self.request_times, self.authorization_headers = [], set()
        self.concurrency = self.max_concurrency = 0

    def generate_png(self, request):
        request |= self.request_overrides
        if self.noise_shape:
            values = np.random.default_rng(request["seed"]).standard_normal(self.noise_shape, np.float32)
        else:
            values = np.frombuffer(base64.b64decode(request["noise"]), "<f4").reshape(request["noise_shape"])
        with self.pipeline_lock:
            noise = self.transform_noise(torch.tensor(values)[None])
            (image,) = stock.generate_from_noise(
                self.pipeline, noise, [request["prompt"]], request["steps"], request["guidance"]
            )
        image.save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()


class EndpointHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.statistics_lock:
            server.request_times.append(time.monotonic())
            server.authorization_headers.add(self.headers["Authorization"])
            server.concurrency += 1
            server.max_concurrency = max(server.max_concurrency, server.concurrency)
            override = server.override_response(request, len(server.request_times))
        status, headers = override or (200, {})
        body = request["prompt"].encode() if override else server.generate_png(request)
        with server.statistics_lock:
            server.concurrency -= 1
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_endpoint(model, **options):
    with EndpointServer(model, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
