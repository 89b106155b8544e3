"""What in the manual is not run here, and why. Anything else is."""

from manual.pages import SHOWN, steps_of

# Its commands need stores and roles of their own, and tests/operating/test_page.py runs them there.
RUN_ELSEWHERE = {"docs/operating.md"}

# By how the step starts.
NOT_RUN = {
    "make install": "It made the environment that these tests run in.",
    "make test": "It is these tests.",
    "make demo": "It takes a minute, and tests/cli/test_demo.py runs the demo.",
    "duetmachines demo": "The same, and with real models too.",
    "duetmachines up": "It is the server that the other steps run against.",
    "duetmachines serve gateway": "It is a server, and tests/gateway/test_faults.py runs it.",
    "make local-": "It downloads gigabytes of real models.",
    "ollama create": "It needs Ollama and a trained model's weights.",
    "pip install ./sdk": "It would change the environment. The SDK is imported from the checkout.",
    ".tools/bin/uv pip install": "The same. tests/plugins/test_example.py installs that plugin elsewhere.",
    "PYTHONPATH=sdk/src .venv/bin/python benchmarks/": "It is a benchmark.",
    "PYTHONPATH=tests .venv/bin/python benchmarks/judge_quality.py": "It needs a real judge and tau-bench's runs.",
    "exporters:": "It needs an OpenTelemetry Collector.",
}


def steps_to_run(page):
    if page in RUN_ELSEWHERE:
        return []
    return [
        step
        for step in steps_of(page)
        if step.language not in SHOWN and not step.text.startswith(tuple(NOT_RUN))
    ]
