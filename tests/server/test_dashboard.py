"""The dashboard in a real browser. Any test fails on a console error or an outside request."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.sqlite_only

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)> [bold] \x1b[31m &+#?/%"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        refuse = pytest.fail if os.environ.get("AMVL_REQUIRE_SERVICES") else pytest.skip
        refuse("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, served):
    errors, urls = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(served.url)
        yield page
    # The browser logs the refusals that tests provoke.
    assert [e for e in errors if "status of 400" not in e and "status of 401" not in e] == []
    assert [url for url in urls if not url.startswith(f"{served.url}/")] == []


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_sign_in_and_out(page, served):
    enter(page, "API key", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    enter(page, "API key", served.key)
    expect(page.locator("#tiers")).to_contain_text("0 memories")
    page.reload()
    click(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    assert served.key not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_search_explains_scores_and_learns_nothing(page, served):
    scope = served.store.scope("alice")
    scope.add_many(["The boiler is in the cellar", "Tea has no sugar"])
    best = scope.recall("boiler", learn=False)[0]
    enter(page, "API key", served.key)
    with page.expect_request("**/v1/recall") as sent:
        enter(page, "Query", "boiler")
    assert sent.value.post_data_json["learn"] is False
    hit = page.locator(".hit").first
    expect(hit).to_contain_text(best.memory.text)
    expect(hit).to_contain_text(f"Score{best.score:.3f}")
    expect(hit).to_contain_text(f"keyword{best.parts.keyword:.3f}")
    expect(page.locator("aside")).to_contain_text("postings")
    expect(page.locator("#latency")).to_contain_text("1 search")


def test_add_pin_edit_history_delete(page, served):
    enter(page, "API key", served.key)
    dialog, rows = page.get_by_role("dialog"), page.locator("#memories")
    click(page, "Browse")
    click(page, "Add memory")
    dialog.get_by_label("Text").fill("Lives in Oslo")
    click(dialog, "Save")
    click(rows, "Pin")
    expect(rows.get_by_role("button", name="Unpin")).to_be_focused()
    click(rows, "Edit")
    dialog.get_by_label("Text").fill("Lives in Bergen")
    click(dialog, "Save")
    expect(rows).to_contain_text("Bergen")
    scope = served.store.scope("default")
    assert [(each.text, each.pinned) for each in scope.list()] == [("Lives in Bergen", True)]
    assert next(scope.list()).volatility == "lasting"  # The form left that to the evaluator.
    click(rows, "History")
    expect(dialog.locator(".text")).to_have_text(["Lives in Bergen", "Lives in Oslo"])
    click(dialog, "Close")
    click(rows, "Delete")
    assert scope.stats().count == 1
    click(dialog, "Delete")
    expect(rows).to_contain_text("No memories in this scope yet")
    assert scope.stats().count == 0


def test_big_numbers_and_line_endings_survive(page, served):
    scope = served.store.scope("default")
    id = scope.add("one\r\ntwo", metadata={"n": 2**53 + 1}).id
    enter(page, "API key", served.key)
    dialog, rows = page.get_by_role("dialog"), page.locator("#memories")
    click(page, "Browse")
    click(rows, "Edit")
    dialog.get_by_label("Text").fill("one\nthree")
    click(dialog, "Save")
    expect(rows).to_contain_text("three")
    assert scope.get(id).text == "one\r\nthree"
    click(rows, "History")
    expect(dialog).to_contain_text('{"n":9007199254740993}')


def is_patch(response):
    return response.request.method == "PATCH"


def test_any_change_warns_once_eviction_is_on(page, served):
    enter(page, "API key", served.key)
    click(page, "Policy")
    page.locator("[name=initial_value]").fill("0.05")
    served.store.set_policy(served.store.policy.changed({"evict_below": 0.1}))
    click(page, "Save changes")
    expect(page.get_by_role("dialog")).to_contain_text("deletes memories")


def test_policy_sends_only_changes_and_warns_of_deletion(page, served):
    enter(page, "API key", served.key)
    click(page, "Policy")
    page.locator("[name=hot_up]").fill("7")
    click(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("hot_up")
    click(page, "Discard")
    page.locator("[name=ttl_days]").fill("90")
    click(page, "Save changes")
    assert served.store.policy.ttl_days is None
    with page.expect_response(is_patch) as reply:
        click(page, "Save and allow deletion")
    assert reply.value.request.post_data_json == {"changes": {"ttl_days": 90}}
    assert served.store.policy.ttl_days == 90
    click(page, "paper")
    expect(page.get_by_role("dialog")).to_contain_text("will be deleted")


def test_every_policy_field_is_grouped_and_explained(page, served):
    enter(page, "API key", served.key)
    click(page, "Policy")
    fields = page.locator("#policy-fields .field .muted")
    expect(fields).to_have_count(len(served.store.policy.__dataclass_fields__))
    assert all(fields.all_text_contents())
    page.locator("[name=summaries]").select_option("extractive")
    page.locator("[name=p99_target_ms]").fill("20")
    with page.expect_response(is_patch):
        click(page, "Save changes")
    assert (served.store.policy.summaries, served.store.policy.p99_target_ms) == ("extractive", 20)


def test_a_narrowed_budget_is_shown(page, served):
    served.store.scope("alice").add("The boiler is in the cellar")
    enter(page, "API key", served.key)
    enter(page, "Query", "boiler")
    expect(page.locator("#mean-work")).to_contain_text("postings")
    expect(page.locator("#mean-work")).not_to_contain_text("latency target")
    policy = served.store.policy.changed({"p99_target_ms": 0.001, "budget_floor": 0.5})
    served.store.set_policy(policy)
    for _ in range(20):
        served.store.scope("alice").recall("boiler")
    enter(page, "Query", "cellar")
    for panel in ("#mean-work", "aside"):
        expect(page.locator(panel)).to_contain_text("narrowed the budget to 50%")


def test_summarised_memories_can_be_changed_and_kinds_have_badges(page, served):
    served.store.scope("alice").add_many(["one", "two", "three"])
    looks = [{"state": "summarised"}, {"kind": "summary"}, {"kind": "fact"}]

    def restyle(route):
        body = route.fetch().json()
        body["memories"] = [m | look for m, look in zip(body["memories"], looks, strict=True)]
        route.fulfill(json=body)

    page.route("**/v1/memories?*state=current*", restyle)
    enter(page, "API key", served.key)
    click(page, "Browse")
    rows = page.locator("#memories article")
    expect(rows.locator(".badge")).to_have_text(["summarised", "hot", "summary", "hot", "fact"])
    expect(rows.first.get_by_role("button")).to_have_text(["Pin", "Edit", "History", "Delete"])


def test_a_limited_key_can_only_browse_its_scope(page, served):
    served.store.scope("bob").add_many([*(f"note {n}" for n in range(25)), "word " * 200 + "END"])
    enter(page, "API key", served.new_key("bob", read_only=True))
    click(page, "Browse")
    rows = page.locator("#memories article")
    expect(rows).to_have_count(25)
    expect(rows.first).not_to_contain_text("END")
    click(page, "Show all 1,003 characters")
    expect(rows.first).to_contain_text("END")
    click(page, "Older")
    expect(rows.locator(".text")).to_have_text(["note 0"])
    expect(rows.get_by_role("button")).to_have_text(["History"])
    expect(page.locator("nav").get_by_role("button")).to_have_text(["Search", "Browse"])
    expect(page.locator("#latency")).to_be_hidden()


def test_markup_stays_text_among_many_scopes(page, served):
    served.store.scope(MARKUP).add(MARKUP, key=MARKUP, speaker=MARKUP)
    names = ["default", MARKUP, *(f"user-{n}" for n in range(9998))]
    access = {"scopes": names, "whole_store": True, "read_only": False}
    page.route("**/v1/scopes", lambda route: route.fulfill(json=access))
    enter(page, "API key", served.key)
    page.locator("#scope").click()
    expect(page.get_by_role("dialog")).to_contain_text("The first 50 of 10,000")
    enter(page, "Find a scope", "[bold]")
    enter(page, "Query", "bold")
    assert page.locator("#scope-name").text_content() == MARKUP
    assert page.locator(".hit .text").text_content() == MARKUP
    expect(page.locator("body script, img[onerror]")).to_have_count(0)
