"""The other tracers, each set up to be as cheap as it can be for the same work."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
