"""A program written against the last release keeps working."""

from graphql import build_schema, find_breaking_changes
from upgrades.interface import interface
from upgrades.recordings import INTERFACE, SCHEMA

from support.product import ROOT


def test_the_schema_has_no_breaking_change():
    released, current = (build_schema(path.read_text()) for path in (SCHEMA, ROOT / "schema.graphql"))
    assert [change.description for change in find_breaking_changes(released, current)] == []


def test_no_command_flag_route_setting_hook_or_name_in_the_sdk_has_gone():
    assert sorted(set(INTERFACE.read_text().splitlines()) - interface()) == []
