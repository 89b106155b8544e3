import secrets
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.product import Enum, arguments_of

PASSWORD = "correct horse café"


class Browser:
    def __init__(self, url, **headers):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60, headers={"origin": url} | headers)

    def ask(self, query):
        return self.http.post("/graphql", json={"query": query}).json()["data"]

    def do(self, field, **arguments):
        """The refusal's code, or None."""
        given = f"({arguments_of(arguments)})" if arguments else ""
        return self.ask(f"mutation {{ {field}{given} {{ ... on Refusal {{ code }} }} }}")[field].get("code")

    @property
    def workspace(self):
        found = self.ask("{ viewer { workspace { uid } } }")
        return found and found["viewer"]["workspace"]["uid"]


@pytest.fixture
def email():
    return f"{secrets.token_hex(6)}@example.com"


def invitation(team, member=None):
    link = team.mutate("createSignInLink", "... on SignInLink { invitationUrl }", member=member)
    return link["invitationUrl"]


def follow(team, member=None):
    browser = Browser(team.url)
    assert browser.do("acceptSignInLink", token=invitation(team, member).partition("#")[2]) is None
    return browser


def add(team, email):
    return team.mutate("addMember", "... on Member { uid }", email=email, role=Enum("MEMBER"))["uid"]


def joined(team, email, password=PASSWORD):
    browser = follow(team, add(team, email))
    assert browser.do("setPassword", password=password) is None
    return browser


def test_a_password_signs_in_until_the_member_is_removed(team, email):
    member = add(team, email)
    first = follow(team, member)
    assert first.do("setPassword", password="too short") == "INVALID_INPUT"
    first.do("setPassword", password=PASSWORD)
    second = Browser(team.url)
    for wrong in ({"email": email, "password": "no"}, {"email": "\0", "password": PASSWORD}):
        assert second.do("signIn", **wrong) == "UNAUTHENTICATED"
    assert second.do("signIn", email=f" {email.upper()} ", password="correct horse cafe\u0301") is None
    assert second.workspace == team.uid

    cookie = dict(second.http.cookies)
    second.do("signOut")
    assert not second.http.cookies
    second.http.cookies = cookie
    assert (second.workspace, first.workspace) == (None, team.uid)
    team.mutate("removeMember", uid=member)
    assert Browser(team.url).do("signIn", email=email, password=PASSWORD) == "UNAUTHENTICATED"


def test_a_new_password_ends_the_old_one_and_other_sessions(team, email):
    member = add(team, email)
    first, second = follow(team, member), Browser(team.url)
    first.do("setPassword", password=PASSWORD)
    second.do("signIn", email=email, password=PASSWORD)
    assert second.do("setPassword", password="the second password") == "INVALID_INPUT"
    assert second.do("setPassword", password="the second password", current=PASSWORD) is None
    assert (first.workspace, second.workspace) == (None, team.uid)

    assert follow(team, member).do("setPassword", password="the third password") is None
    assert second.workspace is None
    tried = (PASSWORD, "the second password", "the third password")
    assert [not Browser(team.url).do("signIn", email=email, password=each) for each in tried] == [
        False,
        False,
        True,
    ]


def test_one_password_joins_workspaces_and_an_email_alone_does_not(duet, team, email):
    other, intruders = duet.new_workspace(), duet.new_workspace()
    joined(team, email)
    own = joined(other, email)
    assert (own.do("switchWorkspace", uid=team.uid), own.workspace) == (None, team.uid)

    intruder = joined(intruders, email, "the intruder's password")
    assert intruder.do("switchWorkspace", uid=team.uid) == "NOT_FOUND"
    assert intruder.ask("{ account { workspaces { uid } } }")["account"]["workspaces"] == [
        {"uid": intruders.uid}
    ]
    assert own.do("switchWorkspace", uid=intruders.uid) == "NOT_FOUND"

    # An admin can sign in as any member of their own workspace, and must get no further.
    members = other.ask("{ members { nodes { uid } } }")["nodes"]
    admin = follow(other, members[-1]["uid"])
    assert admin.do("switchWorkspace", uid=team.uid) == "NOT_FOUND"
    admin.do("setPassword", password="the admin's password")
    assert admin.do("switchWorkspace", uid=team.uid) == "NOT_FOUND"
    later = Browser(team.url)
    later.do("signIn", email=email, password=PASSWORD)
    assert later.workspace == team.uid


def test_a_key_or_a_lesser_link_cannot_set_a_password(duet, team, refused):
    with refused("FORBIDDEN", "not an API key"):
        team.mutate("setPassword", password=PASSWORD)
    assert follow(team.with_key("ADMIN")[0]).do("setPassword", password=PASSWORD) == "FORBIDDEN"
    assert follow(duet.operator.with_key("OWNER")[0]).do("setPassword", password=PASSWORD) == "FORBIDDEN"


def test_attempts_are_limited_even_when_they_come_at_once(team, email):
    joined(team, email)
    with ThreadPoolExecutor(14) as threads:
        codes = list(
            threads.map(lambda n: Browser(team.url).do("signIn", email=email, password=str(n)), range(14))
        )
    # Choosing the password was one attempt: it would have told whether an account has it.
    assert (codes.count("UNAUTHENTICATED"), codes.count("LIMIT_EXCEEDED")) == (9, 5)
    assert Browser(team.url).do("signIn", email=email, password=PASSWORD) == "LIMIT_EXCEEDED"


def test_behind_a_proxy_one_address_does_not_lock_the_others_out(team, email):
    joined(team, email)
    guesser, other = (Browser(team.url, **{"x-forwarded-for": f"192.0.2.{n}"}) for n in (1, 2))
    for _ in range(100):
        guesser.do("signIn", email=f"not-{email}", password="guess")
    codes = [each.do("signIn", email=email, password=PASSWORD) for each in (guesser, other)]
    assert codes == ["LIMIT_EXCEEDED", None]


def test_signing_in_to_another_account_of_that_email_buys_no_guesses(duet, team, email):
    joined(team, email)
    joined(duet.new_workspace(), email, "the intruder's password")
    codes = [
        Browser(team.url).do("signIn", email=email, password="the intruder's password") for _ in range(9)
    ]
    assert codes == [None] * 8 + ["LIMIT_EXCEEDED"]


def test_fetching_an_invitation_does_not_spend_it(team):
    url = invitation(team)
    assert httpx.get(url, headers={"accept": "text/html"}, trust_env=False).status_code == 200
    token = url.partition("#")[2]
    assert [Browser(team.url).do("acceptSignInLink", token=token) for _ in range(2)] == [
        None,
        "UNAUTHENTICATED",
    ]


def test_another_origin_can_neither_sign_a_browser_in_nor_use_its_cookie(team, email):
    cookies = joined(team, email).http.cookies
    elsewhere = Browser(team.url, origin="http://127.0.0.1:1")
    assert elsewhere.do("signIn", email=email, password=PASSWORD) == "FORBIDDEN"
    elsewhere.http.cookies = cookies
    assert elsewhere.do("createAgent", name="Forged") == "UNAUTHENTICATED"
    form = '{"query": "mutation { createAgent(name: \\"Forged\\") { __typename } }"}'
    as_a_form = {"content": form, "headers": {"content-type": "text/plain"}, "cookies": cookies}
    assert httpx.post(f"{team.url}/graphql", trust_env=False, **as_a_form).status_code == 400

    def over_a_socket(origin):
        how = {"origin": origin, "additional_headers": {"cookie": f"duet_session={cookies['duet_session']}"}}
        with connect(
            f"ws{team.url[4:]}/graphql", subprotocols=["graphql-transport-ws"], proxy=None, **how
        ) as link:
            link.send('{"type": "connection_init"}')
            link.recv(30)
            link.send('{"type": "subscribe", "id": "1", "payload": {"query": "{ viewer { email } }"}}')
            return link.recv(30)

    assert email in over_a_socket(team.url)
    with pytest.raises(InvalidStatus, match="403"):
        over_a_socket("http://127.0.0.1:1")
