"""What `spanjudge demo` shows: a shop's team of agents, a sample week of its customers, and its suite."""

from pathlib import Path

SUITE = Path(__file__).with_name("suite.yaml")
