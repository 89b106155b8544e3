"""Build the console for a wheel, and make an editable install importable under the wheel's one name."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NPM_STEPS = (["ci", "--no-audit", "--no-fund", "--ignore-scripts"], ["run", "build"])


class PrepareWheel(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            self._link_root_folders()
        else:
            self._build_console()

    def _link_root_folders(self) -> None:
        package = Path(self.root, ".editable", "duet_machines")
        package.mkdir(parents=True, exist_ok=True)
        for folder in self.build_config.target_config["only-include"]:
            link = package / folder
            link.unlink(missing_ok=True)
            link.symlink_to(Path("..", "..", folder), target_is_directory=True)

    def _build_console(self) -> None:
        """All else works without it, and `/` then says what is missing."""
        try:
            for step in NPM_STEPS:
                subprocess.run(["npm", "--silent", *step], cwd=Path(self.root, "console"), check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"The console was not built ({error}). It needs Node.js 20.19 or later, and npm."
            )
