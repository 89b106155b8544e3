"""Make an editable install importable as `duet_machines`, the name that the wheel gives the root folders."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkRootFolders(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        package = Path(self.root, ".editable", "duet_machines")
        package.mkdir(parents=True, exist_ok=True)
        for folder in self.build_config.target_config["only-include"]:
            link = package / folder
            link.unlink(missing_ok=True)
            link.symlink_to(Path("..", "..", folder), target_is_directory=True)
