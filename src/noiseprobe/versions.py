"""Version identifiers of installed libraries and of noiseprobe's source code."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from noiseprobe.utils.hashing import hash_bytes


@cache
def get_library_versions(*names: str) -> dict[str, str]:
    """Return the installed version of each distribution in `names`, without importing it."""
    return {name: version(name) for name in names}


@cache
def compute_code_digest() -> str:
    """Return the digest of noiseprobe's source files. Installs from different git commits can share a version."""
    return hash_bytes(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
