"""The variables that stop Ray's, vLLM's and the hub's outside calls. The Helm chart reads the same file."""

from pathlib import Path

import yaml

QUIET: dict[str, str] = yaml.safe_load(Path(__file__).with_suffix(".env.yml").read_text())
