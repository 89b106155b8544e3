"""Each refusal is of a request that someone else gets through with, so none comes from a bad argument."""

import pytest

from guards.least_roles import OPERATOR_REACHES, ROLES, is_below
from guards.operations import OPERATIONS, ROUTE_OPERATIONS

NOT_PAST_THE_GUARD = {
    "UNAUTHENTICATED",
    "FORBIDDEN",
    "NOT_FOUND",
    "INVALID_INPUT",
    "RATE_LIMITED",
    "INTERNAL",
}
WITHOUT_A_KEY = ("nobody", "wrong key", "revoked key")
WITH_ANOTHER_SECRET = ("browser on another site", "session as a key", "link as a key", "key as a session")


def each_of(operations, *least_roles):
    return pytest.mark.parametrize("operation", [o for o in operations if o.least in least_roles], ids=str)


def assert_passes(attempt):
    assert attempt.code not in NOT_PAST_THE_GUARD, attempt.text


def assert_refused(attempt, *codes):
    assert attempt.code in codes, attempt.text
    assert (attempt.changes, attempt.outside_calls) == ([], 0)


def missing(server, names):
    """Uids of the same kinds, which nothing has."""
    return {name: f"{server.first.objects[name][:4]}{number:020x}" for number, name in enumerate(names)}


def assert_hidden(server, operation, caller, foreign, own=None):
    """It is answered exactly as if those objects of the first workspace did not exist."""
    attempt = server.attempt(operation, caller, own)
    assert_refused(attempt, "NOT_FOUND", "FORBIDDEN")
    assert server.firsts_in(attempt.text) == set()
    assert attempt == server.attempt(operation, caller, (own or {}) | missing(server, foreign))


@each_of(OPERATIONS, "anyone")
def test_what_needs_no_key_tells_nothing_of_a_workspace(server, operation):
    if operation.name == "GET /assets/{name}" and not server.has_console:
        pytest.skip("the console is not built")
    attempt = server.attempt(operation, "nobody")
    assert_passes(attempt)
    # Signing in takes a password or a link, and says which workspace that opened.
    assert server.firsts_in(attempt.text) <= {server.first.objects["workspace"]}


@each_of(OPERATIONS, *ROLES, "browser", "gateway key")
def test_nothing_else_answers_without_a_valid_key(server, operation):
    for caller in WITHOUT_A_KEY:
        attempt = server.attempt(operation, caller)
        assert_refused(attempt, "UNAUTHENTICATED")
        assert server.firsts_in(attempt.text) == set()


@each_of(ROUTE_OPERATIONS, *ROLES)
def test_no_other_secret_stands_for_a_key(server, operation):
    for caller in (*WITH_ANOTHER_SECRET, "gateway key"):
        # Another site's page is not even given a socket.
        no_socket = (operation.name, caller) == ("WEBSOCKET /graphql", "browser on another site")
        assert_refused(server.attempt(operation, caller), "FORBIDDEN" if no_socket else "UNAUTHENTICATED")


@each_of(OPERATIONS, *ROLES)
def test_the_least_role_and_those_above_it_pass_and_no_other(server, operation):
    for role in ROLES:
        attempt = server.attempt(operation, role)
        if is_below(role, operation.least):
            assert_refused(attempt, "FORBIDDEN")
        else:
            assert_passes(attempt)
        # The log of the operator's own workspace tells its admins what was done to providers.
        reader = "operator" if operation.name == "auditLog" and not attempt.code else role
        assert server.withheld_in(attempt.text, reader) == set()


@each_of([each for each in OPERATIONS if each.objects and not each.is_second_case], "admin", "operator")
def test_a_lesser_role_does_not_learn_what_exists(server, operation):
    assert_hidden(server, operation, "member", operation.objects)


@each_of(OPERATIONS, "browser")
def test_a_session_is_changed_only_by_its_own_browser(server, operation):
    assert_passes(server.attempt(operation, "browser"))
    for caller in (*ROLES, "stranger"):
        assert_refused(server.attempt(operation, caller), "FORBIDDEN")
    assert_refused(server.attempt(operation, "browser on another site"), "FORBIDDEN", "UNAUTHENTICATED")
    if operation.objects:
        assert_hidden(server, operation, "stranger's browser", operation.objects)


@each_of(OPERATIONS, "gateway key")
def test_the_gateway_takes_only_its_own_keys(server, operation):
    for caller in (*ROLES, "stranger", "browser", "revoked gateway key", *WITH_ANOTHER_SECRET):
        assert_refused(server.attempt(operation, caller), "UNAUTHENTICATED")
    attempt = server.attempt(operation, "gateway key")
    assert (attempt.code, attempt.outside_calls) == (None, 1)


@each_of([each for each in OPERATIONS if not each.objects], *ROLES)
def test_a_stranger_who_names_nothing_reads_and_changes_only_their_own(server, operation):
    attempt = server.attempt(operation, "stranger")
    if operation.least == "operator":
        assert_refused(attempt, "FORBIDDEN")
    assert server.firsts_in("\n".join([attempt.text, *attempt.changes])) == set()


@each_of([each for each in OPERATIONS if each.objects], *ROLES)
def test_another_workspaces_objects_do_not_exist(server, operation):
    assert_hidden(server, operation, "stranger", operation.objects)
    if operation.name in OPERATOR_REACHES:
        assert_passes(server.attempt(operation, "operator from elsewhere"))
    else:
        assert_refused(server.attempt(operation, "operator from elsewhere"), "NOT_FOUND")
    for kind in operation.objects & {"agent", "alertChannel"}:
        assert_refused(server.attempt(operation, "stranger", {kind: server.name_of(kind)}), "NOT_FOUND")


@each_of([each for each in OPERATIONS if len(each.objects) > 1], *ROLES)
def test_nor_does_one_of_them_among_a_strangers_own(server, operation):
    own = {name: server.second.objects[name] for name in operation.objects}
    assert_passes(server.attempt(operation, "stranger", own))
    for foreign in own:
        others = {name: uid for name, uid in own.items() if name != foreign}
        assert_hidden(server, operation, "stranger", [foreign], others)
