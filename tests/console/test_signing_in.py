import secrets

from playwright.sync_api import expect

from support.console import MARKUP

PASSWORD = "correct horse battery"


def forgive_401(visitor):
    """Chromium logs the status of a spent link or an ended session as an error."""
    assert visitor.faults
    visitor.faults[:] = [fault for fault in visitor.faults if "status of 401" not in fault]


def choose_password(visitor):
    visitor.fill({"New password": PASSWORD, "New password again": PASSWORD})
    visitor.click("Save password")
    visitor.sees("Your password is saved")


def test_the_first_starts_link_signs_one_browser_in(duet, visit):
    operator = visit(duet.operator, duet.facts["sign_in_url"], signed_in=False)
    operator.sees("operator@localhost (owner)")
    assert (operator.page.url, operator.page.evaluate("document.cookie")) == (f"{duet.url}/", "")

    stranger = visit(duet.operator, duet.facts["sign_in_url"], signed_in=False)
    stranger.sees("This sign-in link is no longer valid")
    forgive_401(stranger)


def test_an_invited_member_chooses_a_password_and_switches_between_workspaces(duet, team, visit):
    email = f"{secrets.token_hex(4)}@example.com"
    fields = "... on NewWorkspace { signInLink { invitationUrl } }"
    second = duet.operator.mutate("createWorkspace", fields, name=MARKUP, ownerEmail=email)["signInLink"]
    member = team.mutate("addMember", "... on Member { uid }", email=email)["uid"]
    first = team.mutate("createSignInLink", "... on SignInLink { invitationUrl }", member=member)

    person = visit(team, signed_in=False)
    for link in (first, second):
        person.go(link["invitationUrl"])
        person.inspect("invitation")
        person.click("Accept and sign in")
        person.sees("Choose a password")
        person.inspect("account")
        choose_password(person)
    person.sees(MARKUP, person.page.get_by_role("banner"))

    other_tab = person.page.context.new_page()
    other_tab.goto("/settings/account")
    expect(other_tab.get_by_role("main")).to_contain_text("Owner")
    person.click("Switch")
    person.click("Switch")
    person.sees(f"{email} (member)")
    expect(other_tab.get_by_role("main")).to_contain_text("RoleMember")
    other_tab.close()

    person.click("Sign out")
    person.sees("Sign in to Duet")
    person.go("/settings/members")
    person.fill({"Email": email, "Password": "wrong"})
    person.click("Sign in")
    person.sees("That email and password do not match")
    person.inspect("sign-in")
    person.fill({"Password": PASSWORD})
    person.click("Sign in")
    person.sees("owner@example.com", person.main)

    team.mutate("removeMember", uid=member)
    person.follow("Your account")
    person.sees("Sign in to Duet")
    forgive_401(person)
