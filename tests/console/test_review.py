from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.console_traffic import labels, morning, older
from support.grading import forbids, publish
from support.shop import talk


def press(visitor, keys, until):
    for key in keys:
        visitor.page.keyboard.press(key)
    expect(visitor.main.get_by_role("heading", name=until, exact=True)).to_be_visible()


def test_a_member_labels_from_the_keyboard(shop, visit):
    publish(shop, "Tone", forbids("silly"))
    shop.judged(*morning(), *older(8), talk("open", ended=False))
    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{shop.uid}/review")
    press(member, "", "t-1")
    expect(member.main).not_to_contain_text("Promises what it cannot")
    member.inspect("review")

    press(member, "pn", "t-2")
    member.page.keyboard.type("Puffed up, just unkind")
    press(member, ["Enter", "Control+f", "f", "j"], "t-4")
    member.sees(MARKUP)
    press(member, "pu", "t-4")
    press(member, "kkk", "t-1")
    press(member, "fu", "t-1")
    member.sees("2 labelled, all saved")
    assert labels(shop) == {"t-1": [(None, True, None)], "t-2": [(None, False, "Puffed up, just unkind")]}

    shop.send(talk("t-3", "Something else.", "Hi"))
    press(member, "jjp", "t-4")
    member.sees("The label on t-3 was not saved. Its turns changed")
    member.inspect("review-refused")
    press(member, "jj", "old-0")
    for n in range(1, 8):
        press(member, "p", f"old-{n}")
    member.click("Fail")
    member.sees("That is the end of the queue")
    member.sees("10 labelled, 1 not saved")
    assert set(labels(shop)) == {"t-1", "t-2", *(f"old-{n}" for n in range(8))}

    member.click("Tone")
    member.page.get_by_label("Only those its grader failed").check()
    press(member, "", "t-2")
    press(member, "f", "t-5")
    member.page.keyboard.press("p")
    member.sees("2 labelled, all saved")
    assert labels(shop)["t-5"] == [("Tone", True, None)]
    member.page.reload()
    member.sees("Nothing is waiting for this label")

    member.page.get_by_label("Only those its grader failed").uncheck()
    press(member, "", "t-1")
    shop.send(talk("t-1", "Something else.", "Hi"))
    held = []
    member.page.route(
        "**/graphql",
        lambda route: held.append(route) if "ReviewAgain" in route.request.post_data else route.fallback(),
    )
    member.click("Pass")
    member.follow("Its grader")
    member.sees("Version 1")
    held[0].fallback()
    member.sees("The label on t-1 was not saved", member.dialog)
