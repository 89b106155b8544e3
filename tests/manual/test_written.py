"""What can be told of the manual without a server."""

import ast
import json
import re
import tomllib
from functools import cache
from urllib.parse import unquote, urlsplit

import click
import graphql
import pytest
import yaml
from manual.commands import invocations, parse
from manual.pages import PAGES, anchors_of, blocks_of, inline, steps_of
from manual.unrun import NOT_RUN

from duet_machines.cli import duetmachines as gate
from duet_machines.cli.main import COMMANDS, duetmachines
from support.product import ROOT

each_page = pytest.mark.parametrize("page", PAGES)


@pytest.mark.parametrize(
    "line",
    ["chek", "checks shw x", "check --agent A --modle M", "spend", "apply", "spend --agent A B", "run -x"],
)
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises((click.UsageError, gate.Failure)):
        parse(line.split())


@each_page
def test_commands_in_blocks_parse(page, subtests):
    for step in steps_of(page):
        for is_gate, arguments in invocations(step):
            with subtests.test(str(step)):
                gate._parse(arguments, "duetmachines.py") if is_gate else parse(arguments)


@each_page
def test_commands_in_the_text_exist_with_their_options(page):
    unknown = []
    for span in inline(page, "code_inline"):
        words, command = span.content.removeprefix("duetmachines ").split(), duetmachines
        if not words or words[0] not in COMMANDS or words[0] == "run":
            continue
        while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
            command = command.get_command(click.Context(command), words.pop(0))
        known = (
            {name for each in command.params for name in each.opts + each.secondary_opts} if command else None
        )
        if known is None or not set(re.findall(r"--[\w-]+", " ".join(words))) <= known | {"--help"}:
            unknown.append(span.content)
    assert unknown == []


@cache
def schema():
    return graphql.build_schema((ROOT / "schema.graphql").read_text())


def validate_graphql(text):
    assert graphql.validate(schema(), graphql.parse(text)) == []


@each_page
def test_blocks_are_valid_in_their_language(page, subtests):
    readers = {
        "graphql": validate_graphql,
        "json": json.loads,
        "python": ast.parse,
        "toml": tomllib.loads,
        "yaml": yaml.safe_load,
    }
    for block in blocks_of(page):
        if block.language in readers:
            with subtests.test(str(block)):
                readers[block.language](block.text)


@each_page
def test_make_targets_exist(page):
    texts = [each.content for each in inline(page, "code_inline")] + [step.text for step in steps_of(page)]
    named = {found[1] for text in texts if (found := re.match(r"make ([a-z-]+)", text))}
    assert named <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


@each_page
def test_links_resolve(page):
    broken = []
    for token in inline(page, "link_open", "image"):
        link = urlsplit(token.attrGet("href") or token.attrGet("src"))
        if link.scheme:
            continue
        target = ((ROOT / page).parent / unquote(link.path)).resolve() if link.path else ROOT / page
        is_there = target.is_relative_to(ROOT.resolve()) and target.exists()
        if not is_there or (link.fragment and link.fragment not in anchors_of(target)):
            broken.append(link.geturl())
    assert broken == []


def test_the_readme_lists_every_page():
    linked = {token.attrGet("href") for token in inline("README.md", "link_open")}
    assert {page for page in PAGES if page.startswith("docs/")} <= linked


def test_each_excuse_is_still_needed():
    texts = [step.text for page in PAGES for step in steps_of(page)]
    assert [start for start in NOT_RUN if not any(text.startswith(start) for text in texts)] == []
