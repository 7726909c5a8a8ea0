"""The client for a model that is served over HTTP: it sends a prompt and any initial noise, and receives an image."""

import base64
import io
import ipaddress
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np
import urllib3
from PIL import Image, ImageOps

from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.errors import InputError, NoiseprobeError
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.utils.thread_pool import DaemonThreadPool, raise_if_cancelled

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
TOKEN_VARIABLE = "NOISEPROBE_ENDPOINT_TOKEN"
CONTENT_FILTER_STATUS = 451
RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
MAX_RETRIES = 8
BACKOFF_SECONDS = 0.5  # doubled for each retry
MAX_RETRY_AFTER_SECONDS = 3600
TIMEOUT = urllib3.Timeout(connect=10, read=600)


def validate_endpoint_url(url: str, *, allow_plain_http: bool) -> None:
    """Reject a URL that could put a secret into the results, or that would send private data unencrypted."""
    url_parts = urlsplit(url)
    if url_parts.username or url_parts.password or url_parts.query or url_parts.fragment:
        raise InputError(
            f"--target: the URL is recorded, so it must not contain a password or query; set {TOKEN_VARIABLE} instead"
        )
    if not url_parts.hostname:
        raise InputError(f"{url}: the URL has no host")
    if url_parts.scheme == "http" and not allow_plain_http and not _is_loopback(url_parts.hostname):
        raise InputError(
            f"{url}: the captions, the token and noise that reconstructs the images would be sent unencrypted. "
            "Use https://, or set `endpoint_plain_http: true` on a trusted network"
        )


class CancellableRetry(urllib3.Retry):
    """A retry policy that stops once the audit has been interrupted, which matters if the process keeps running."""

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        super().sleep(response)
        raise_if_cancelled()


class Endpoint:
    """An `ImageGenerator` behind HTTP. Errors never quote a request or a response body, which may contain a caption.

    Args:
        ref: The target, with the URL as its `source` and the geometry of its base.
        concurrency: The maximum number of simultaneous requests.
        sends_noise: If false, a request has a seed in place of the noise, and its image may have any size.
    """

    def __init__(self, ref: ModelRef, concurrency: int, *, sends_noise: bool = True) -> None:
        self.ref, self.concurrency, self.sends_noise = ref, concurrency, sends_noise
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{TOKEN_VARIABLE} contains a character that is not valid in an HTTP header")
        self._http = urllib3.PoolManager(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT,
            maxsize=concurrency,
            retries=CancellableRetry(
                total=MAX_RETRIES,
                other=0,
                allowed_methods=["POST"],
                status_forcelist=RETRYABLE_STATUSES,
                backoff_factor=BACKOFF_SECONDS,
                backoff_jitter=BACKOFF_SECONDS,
                raise_on_status=False,
                retry_after_max=MAX_RETRY_AFTER_SECONDS,
            ),
        )

    def get_noise_shape(self, size: Size) -> tuple[int, int, int]:
        return self.ref.geometry.get_noise_shape(size)

    def estimate_batch_size(self, size: Size) -> int:
        return 8 * self.concurrency

    def register_call_hook(self, callback: Callable[[], None]) -> AbstractContextManager[None]:
        return nullcontext()

    def generate(self, noise: "Tensor", prompts: Sequence[str], sampling: SamplingConfig) -> "Tensor":
        with DaemonThreadPool(self.concurrency, grace_seconds=0) as pool:
            images = list(pool.map(self._request_image, noise.cpu().numpy(), prompts, [sampling] * len(prompts)))
        return noise.new_tensor(np.stack(images), device="cpu") / 255

    def _request_image(self, noise: "np.ndarray", prompt: str, sampling: SamplingConfig) -> Pixels:
        """Return the generated image, or a black image if a content filter withheld it."""
        url = self.ref.source
        height, width = (side * self.ref.geometry.downscale_factor for side in noise.shape[1:])
        noise_bytes = noise.astype("<f4").tobytes()
        noise_fields = {"noise": base64.b64encode(noise_bytes).decode(), "noise_shape": list(noise.shape)}
        request = {
            "format_version": FORMAT_VERSION,
            "prompt": prompt,
            **(noise_fields if self.sends_noise else {"seed": zlib.crc32(noise_bytes) >> 1}),
            "width": width,
            "height": height,
            "steps": sampling.steps,
            "guidance": sampling.guidance,
        }
        try:
            response = self._http.request("POST", url, json=request, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise NoiseprobeError(f"{url}: cannot be reached: {getattr(error, 'reason', error)}") from None
        if response.status == CONTENT_FILTER_STATUS:
            return np.zeros((height, width, 3), dtype=np.uint8)
        if response.status in RETRYABLE_STATUSES:
            raise NoiseprobeError(f"{url}: returned HTTP status {response.status} after {MAX_RETRIES} retries")
        if response.status != 200:
            hint = f"; check {TOKEN_VARIABLE}" if response.status in (401, 403) else ""
            raise InputError(f"{url}: returned HTTP status {response.status}{hint}")
        try:
            with Image.open(io.BytesIO(response.data)) as image:
                if image.size == (width, height):
                    return np.asarray(image.convert("RGB"))
                # A content filter may return a black image of any size.
                if image.width * image.height <= 4096**2 and not (self.sends_noise and image.convert("RGB").getbbox()):
                    return np.asarray(ImageOps.fit(image.convert("RGB"), (width, height), Image.Resampling.LANCZOS))
                raise InputError(f"{url}: returned a {image.width}x{image.height} image instead of {width}x{height}")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise InputError(f"{url}: the response body is not an image file") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
