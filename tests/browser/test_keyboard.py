"""One pass through the console with no pointer."""

from playwright.sync_api import expect

from tests.browser.console import confirm, eventually

MOST_TABS = 60
OUTLINE = "() => getComputedStyle(document.activeElement).outlineStyle"
KEY_TOWARDS = """(target) => {
    if (target === document.activeElement) return null;
    const behind = document.activeElement.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_PRECEDING;
    return behind ? "Shift+Tab" : "Tab";
}"""


def test_a_keyboard_is_enough_to_set_up_find_and_mend_a_delivery(signed_out, key, client, endpoint):
    console, page = signed_out, signed_out.page

    def reach(target):
        for _ in range(MOST_TABS):
            if not (step := target.evaluate(KEY_TOWARDS)):
                break
            page.keyboard.press(step)
        expect(target).to_be_focused()
        assert page.evaluate(OUTLINE) == "solid"

    def enter(label, text):
        reach(page.get_by_label(label, exact=True))
        page.keyboard.type(text)

    def activate(target):
        reach(target)
        page.keyboard.press("Enter")

    console.open("")
    expect(page.get_by_label("Access key id")).to_be_focused()
    enter("Access key id", key.access_key_id)
    enter("Secret access key", f"{key.secret_access_key}\n")
    expect(console.heading).to_have_text("Overview")

    activate(console.button("New topic"))
    page.keyboard.press("Escape")
    expect(console.button("New topic")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("orders\n")
    expect(console.heading).to_have_text("orders")

    activate(console.button("New subscription"))
    enter("External id", "warehouse")
    enter("Endpoint URL", endpoint.url)
    enter("Retry delays", "0\n")
    activate(console.button("Close"))
    confirm(client, endpoint)
    endpoint.status = 500
    activate(console.button("Publish"))
    page.keyboard.type("order")
    activate(console.button("Publish message"))
    [letter] = eventually(lambda: list(client.list_dead_letters("default")))
    eventually(lambda: client.get_subscription(letter.subscription_id).failing_since)

    activate(page.get_by_role("link", name="Overview"))
    expect(console.heading).to_have_text("Overview")
    activate(page.get_by_role("link", name="warehouse").first)
    expect(console.heading).to_have_text("warehouse")
    activate(console.button("Edit policy"))
    enter("Timeout", "9\n")
    expect(page.get_by_role("region", name="Delivery policy")).to_contain_text("Timeout9 s")
    expect(console.button("Edit policy")).to_be_focused()

    endpoint.status = 200
    enter("Search everything", f"{letter.message_id}\n")
    activate(page.get_by_role("link", name="In default"))
    activate(console.button(f"Redrive {letter.message_id}"))
    expect(console.toasts).to_contain_text("Redrove 1")

    activate(console.button("Sign out"))
    expect(page.get_by_label("Access key id")).to_be_focused()
