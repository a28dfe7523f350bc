import re

from playwright.sync_api import expect


def test_the_tester_answers_for_attributes_and_for_the_body(console):
    console.follow("Filter tester")
    console.fill({"Filter policy": '{"region": ["uk"]}', "Body": '{"region": "uk"}'})
    console.press("Test filter")
    expect(console.main).to_contain_text("would be filtered out")

    console.choose("Filter scope", "body")
    expect(console.main).not_to_contain_text("would be")
    console.press("Test filter")
    expect(console.main).to_contain_text("would be delivered")

    console.fill({"Filter policy": '{"region": [{"near": "uk"}]}'})
    console.press("Test filter")
    expect(console.main.get_by_role("alert")).to_contain_text("near")


def test_saving_a_filter_untouched_changes_nothing_in_it(console, client):
    policy = {"order": {"id": [2**53 + 1]}, "note": ['a,\n  "b" ]', "[", {"anything-but": ["x", "y"]}]}
    topic = client.create_topic("orders")
    subscription = client.subscribe(topic.id, filter_policy=policy, filter_scope="body")
    console.go(f"/subscriptions/{subscription.id}")
    console.press("Edit filter")
    console.press("Save filter")
    expect(console.toasts).to_contain_text("Saved the filter")
    saved = client.get_subscription(subscription.id)
    assert (saved.filter_policy, saved.filter_scope) == (policy, "body")


def test_a_filter_is_set_tried_and_removed(console, client):
    subscription = client.subscribe(client.create_topic("orders").id)
    console.go(f"/subscriptions/{subscription.id}")
    console.press("Edit filter")
    console.fill({"Filter policy": '{"region": ["eu", "uk"]}'})
    console.press("Save filter")
    console.follow("Test")
    expect(console.heading).to_have_text("Filter tester")
    expect(console.page.get_by_label("Filter policy")).to_have_value('{\n  "region": ["eu", "uk"]\n}')

    console.page.go_back()
    console.press("Edit filter")
    console.fill({"Filter policy": ""})
    console.press("Save filter")
    expect(console.main).to_contain_text("No filter")
    assert client.get_subscription(subscription.id).filter_policy is None


def test_a_repeated_key_is_refused_by_name_and_nothing_is_saved(console, client):
    subscription = client.subscribe(client.create_topic("orders").id)
    console.go(f"/subscriptions/{subscription.id}")
    console.press("Edit filter")
    console.fill(
        {"Filter policy": '{"$or": [{"a": [1]}, {"sku": ["}"], "b": {"c": [1]}, "\\u0073ku" : [2]}]}'}
    )
    console.press("Save filter")
    expect(console.page.get_by_role("dialog")).to_contain_text('the key "sku" is given more than once')
    assert client.get_subscription(subscription.id).filter_policy is None

    console.fill({"Filter policy": '{"$or": [{"a": ["a", "\\"a\\":"]}, {"a": [2]}], "a": [3]}'})
    console.press("Save filter")
    expect(console.toasts).to_contain_text("Saved the filter")


def test_the_editor_starts_from_the_present_filter_and_notices_a_colleagues_change(console, client):
    subscription = client.subscribe(client.create_topic("orders").id, filter_policy={"region": ["eu"]})
    console.go(f"/subscriptions/{subscription.id}")
    client.update_subscription(subscription.id, filter_policy={"region": ["uk"]})
    console.press("Edit filter")
    expect(console.page.get_by_label("Filter policy")).to_have_value(re.compile('"uk"'))

    problem = console.dialog.get_by_role("alert")
    console.fill({"Filter policy": '{"total": [1e400]}'})
    console.press("Save filter")
    expect(problem).to_contain_text(re.compile("^Filter policy.*too large"))

    client.update_subscription(subscription.id, filter_policy={"region": ["us"]})
    console.fill({"Filter policy": '{"region": ["mine"]}'})
    console.press("Save filter")
    expect(problem).to_contain_text(re.compile('changed while you were editing.*"us"', re.DOTALL))
    assert client.get_subscription(subscription.id).filter_policy == {"region": ["us"]}
    console.press("Save filter")
    expect(console.toasts).to_contain_text("Saved the filter")
    assert client.get_subscription(subscription.id).filter_policy == {"region": ["mine"]}


def test_a_verdict_belongs_to_the_input_shown_and_gives_its_reason(console):
    console.follow("Filter tester")
    verdict = console.page.locator(".verdict")
    next_test = console.hold("POST", "**/v1/filters/test")
    console.press("Test filter")
    matching = next_test()
    console.fill({"Attributes": '{"region": "eu", "total": 5}'})
    matching.continue_()
    expect(verdict).to_have_text("The input changed during the test. Test it again.")

    console.press("Test filter")
    next_test().continue_()
    expect(verdict).to_contain_text("It fails on total.")
    console.choose("Filter scope", "body")
    console.fill({"Body": "region=eu"})
    console.press("Test filter")
    next_test().continue_()
    expect(verdict).to_contain_text("The body is not a JSON object")
