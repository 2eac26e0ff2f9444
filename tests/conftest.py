"""Fixtures shared by every end-to-end test."""

import os
import signal
from pathlib import Path

import pytest

# Started in a shell's background, this process ignores SIGINT, and its children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def repo():
    """The root of the repository."""
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def uniflow(repo):
    """The `uniflow` binary: `$UNIFLOW`, or else the debug build."""
    binary = Path(os.environ.get("UNIFLOW", repo / "target/debug/uniflow"))
    if not binary.is_file():
        pytest.fail(f"{binary} is missing: run `cargo build`, or set UNIFLOW", pytrace=False)
    return binary
