"""The entry point of `python -m noiseprobe`."""

from noiseprobe.cli import app

app(prog_name="noiseprobe")
