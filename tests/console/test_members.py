from playwright.sync_api import expect

from support.console import as_role


def test_an_owner_invites_promotes_and_removes_a_member(team, visit):
    owner = visit(team, "/settings/members")
    owner.click("Invite a member")
    owner.fill({"Email": "owner@example.com"})
    owner.click("Invite")
    owner.sees("owner@example.com is already a member", owner.dialog)
    owner.inspect("invite")
    owner.fill({"Email": "dev@example.com"})
    owner.click("Invite")
    owner.sees("It signs dev@example.com in once")
    owner.click("Done")

    owner.click("Change role", owner.row("dev@example.com"))
    owner.fill({"Role": "Admin"})
    owner.click("Change role")
    owner.sees("Admin", owner.row("dev@example.com"))
    owner.inspect("members")
    owner.click("Remove", owner.row("dev@example.com"))
    owner.click("Remove")
    expect(owner.row("dev@example.com")).to_have_count(0)
    assert team.ask("{ members { totalCount } }") == {"totalCount": 1}


def test_a_member_sees_the_list_and_no_controls(team, visit):
    member = visit(as_role(team, "MEMBER"), "/settings/members")
    member.sees("owner@example.com", member.main)
    expect(member.main.get_by_role("button")).to_have_count(0)
