import json
import subprocess
import sys

from support.product import ROOT, UV, up
from support.traffic import Traffic, ago

TICKET = {
    "opened": ago(hours=1),
    "stars": 5,
    "bot": "gpt-4o",
    "tokens": [900, 20],
    "lines": ["I am kim@corp.test", "Hi"],
}


def test_the_example_plugin_installs_and_brings_a_file_format_and_a_route(tmp_path):
    installed = {"PYTHONPATH": str(tmp_path / "installed")}
    target = ["--python", sys.executable, "--target", installed["PYTHONPATH"]]
    subprocess.run([UV, "pip", "install", "--quiet", *target, ROOT / "examples" / "plugin"], check=True)
    (tmp_path / "tickets.jsonl").write_text(f'{json.dumps(TICKET | {"ticket": 1})}\n{{"ticket": "two"}}\n')

    with up(tmp_path / "data", **installed) as duet:
        traffic = Traffic(duet.operator)
        imported = duet.operator.json(
            "import", "--agent", traffic.uid, tmp_path / "tickets.jsonl", **installed
        )
        assert [(each["position"], each["cause"]) for each in imported["rejections"]] == [
            ("line 2", "a ticket needs a number and its lines")
        ]
        assert traffic.post("tickets", json=TICKET | {"ticket": 3}).json()["stored"] == 1
        stored = traffic.conversations(source="tickets")
        assert (traffic.spend()["total"], {each["id"] for each in stored}) == (
            "0.0049",
            {"ticket-1", "ticket-3"},
        )
        assert stored[0]["turns"][0]["text"].endswith("@example.com")
