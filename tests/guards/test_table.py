"""The table of least roles names all that the server offers, and agrees with what the schema tells its readers."""

import re

from guards.least_roles import NESTED
from guards.operations import CASES, FIELD_OPERATIONS, ROOTS, ROUTE_OPERATIONS, SCHEMA, served_routes

SAYINGS = {"For owners and admins": "admin", "For the operator": "operator", "It needs no key": "anyone"}


def test_every_root_field_has_one_least_role():
    listed = [case.name.value for case, _ in CASES if not case.arguments]
    assert sorted(listed) == sorted({name for fields in ROOTS.values() for name in fields})
    assert {case.name.value for case, _ in CASES} == set(listed)


def test_every_route_has_one_least_role():
    assert sorted(route.name for route in ROUTE_OPERATIONS) == sorted(set(served_routes()))


def test_a_description_that_names_a_role_names_the_least():
    roles = {
        f"{each.kind.title()}.{each.name}": each.least for each in FIELD_OPERATIONS if not each.is_second_case
    }
    roles |= {place: least for place, (least, _) in NESTED.items()}
    told = {
        f"{kind.name}.{name}": role
        for kind in SCHEMA.type_map.values()
        for name, field in getattr(kind, "fields", {}).items()
        for saying, role in SAYINGS.items()
        if re.search(rf"{saying}[.,:]", field.description or "")
    }
    assert told
    assert told == {place: roles.get(place) for place in told}
