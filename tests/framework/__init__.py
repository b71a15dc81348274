"""What tests import. docs/testing.md shows how each is used."""

from .build import BUILD, TOP, built, jfrprof
from .guests import scenario
from .recording import Recording, jfr, newer_jdk, read_recording

__all__ = [
    "BUILD",
    "TOP",
    "Recording",
    "built",
    "jfr",
    "jfrprof",
    "newer_jdk",
    "read_recording",
    "scenario",
]
