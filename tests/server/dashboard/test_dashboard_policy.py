"""The policy's form."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.sqlite_only


def is_patch(response):
    return response.request.method == "PATCH"


def box(page, name):
    return page.locator(f"[name={name}]")


def test_any_change_warns_once_eviction_is_on(ui, page, served):
    ui.sign_in("Policy")
    page.locator("[name=initial_value]").fill("0.05")
    served.store.set_policy(served.store.policy.changed({"evict_below": 0.1}))
    ui.click("Save changes")
    expect(page.get_by_role("dialog")).to_contain_text("deletes memories")


def test_every_policy_field_is_grouped_and_explained(ui, page, served):
    ui.sign_in("Policy")
    fields = page.locator("#policy-fields .field .muted")
    expect(fields).to_have_count(len(served.store.policy.__dataclass_fields__))
    assert all(fields.all_text_contents())
    page.locator("[name=summaries]").select_option("extractive")
    page.locator("[name=p99_target_ms]").fill("20")
    with page.expect_response(is_patch):
        ui.click("Save changes")
    assert (served.store.policy.summaries, served.store.policy.p99_target_ms) == ("extractive", 20)


@pytest.mark.parametrize(
    ("name", "typed", "fault"),
    [
        ("hot_cap", "", "Enter a number. The default is 1024."),
        ("hot_cap", "1.5", "hot_cap must be a whole number"),
        ("ttl_days", "abc", "Enter a number, or leave it empty for off."),
        ("ttl_days", "0,5", "Write a decimal with a point, as in 0.5."),
        ("evict_below", "7", "evict_below must be between 1e-12 and 0.2"),
    ],
)
def test_a_bad_value_is_refused_first_and_in_plain_words(ui, page, served, name, typed, fault):
    before = served.store.policy
    ui.sign_in("Policy")
    box(page, "ttl_days").fill("30")
    box(page, name).fill(typed)
    ui.click("Save changes")
    shown = page.locator(f"[name={name}] + .error")
    expect(shown).to_have_text(fault)
    expect(shown).to_be_in_viewport()
    expect(box(page, name)).to_be_focused()
    expect(ui.dialog).to_have_count(0)
    assert served.store.policy == before
    ui.click("Discard")
    expect(shown).to_be_hidden()
    expect(ui.button("Save changes")).to_be_disabled()


def test_thousands_may_have_commas_and_saving_is_seen(ui, page, served):
    page.set_viewport_size({"width": 390, "height": 700})
    ui.sign_in("Policy")
    box(page, "hot_cap").fill("10,000")
    ui.click("Save changes")
    expect(ui.toast).to_have_text("Policy saved")
    expect(ui.toast).to_be_in_viewport(ratio=1)
    assert served.store.policy.hot_cap == 10_000
    box(page, "hot_cap").fill("20")
    assert ui.toast.text_content() == ""


def test_a_deletion_is_counted_and_only_changes_are_sent(ui, page, served, clock):
    scope = served.store.scope("alice")
    for text in ("one", "two"):
        scope.add(text, expires_at=clock.now() + timedelta(days=1))
    scope.add("three")
    clock.advance(days=2)
    ui.sign_in("Policy")
    box(page, "ttl_days").fill("90")
    ui.click("Save changes")
    expect(ui.dialog).to_contain_text("It deletes 2 memories now.")
    assert served.store.policy.ttl_days is None
    with page.expect_response(is_patch) as reply:
        ui.click("Save and allow deletion")
    assert reply.value.request.post_data_json == {"changes": {"ttl_days": 90}}
    served.store.maintain()
    assert [memory.text for memory in scope.list(state=None)] == ["three"]


def test_the_preset_in_use_is_marked(ui, page):
    ui.sign_in("Policy")
    marked = page.get_by_role("button", pressed=True)
    expect(marked).to_have_text(["default"])
    ui.click("paper")
    expect(ui.dialog).to_contain_text("It deletes no memories now.")
    expect(ui.dialog).to_contain_text("falls below 0.2")
    ui.click("Apply and allow deletion")
    expect(marked).to_have_text(["paper"])
    box(page, "evict_below").fill("")
    ui.click("Save changes")
    expect(page.locator("#presets")).to_contain_text("your own settings")
    expect(marked).to_have_count(0)


def test_a_slow_refresh_keeps_what_is_being_typed(ui, page):
    ui.sign_in("Policy")
    expect(box(page, "hot_cap")).to_have_value("1024")
    ui.click("Search")
    release = ui.delay("/v1/policy$")
    ui.click("Policy")
    box(page, "hot_cap").fill("7")
    release()
    expect(page.locator("#policy-fields")).to_have_attribute("aria-busy", "false")
    expect(box(page, "hot_cap")).to_have_value("7")
