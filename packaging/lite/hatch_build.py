"""Builds seqvat-lite from the code and the version of the whole product."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


def source_of(root: str) -> Path:
    """Return the package's folder. A source distribution holds a copy, and a clone has it two levels up."""
    copy = Path(root, "seqvat")
    return copy if copy.is_dir() else Path(root).resolve().parents[1] / "seqvat"


class SameVersion(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = runpy.run_path(str(source_of(self.root) / "common/version.py"))["VERSION"]


class SameCode(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["force_include"][str(source_of(self.root))] = "seqvat"
