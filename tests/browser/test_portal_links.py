"""How the portal holds its link: across reloads, in frames, when it is read-only and when it has ended."""

from playwright.sync_api import expect

from tests.browser.portal import frame

EXPIRED = "This link has expired"
BLOCK_STORAGE = """Object.defineProperty(window, "sessionStorage", {
    get() { throw new DOMException("Access is denied", "SecurityError") },
})"""


def test_the_token_leaves_the_address_and_outlasts_a_reload(portal, client, customer):
    session = client.create_portal_session(customer.id)
    portal.visit(session.url.partition("#")[0], "Open this page from your app")
    portal.visit(session.url)
    assert session.token not in portal.page.url
    portal.follow("Event types")
    portal.page.reload()
    expect(portal.main).to_contain_text("An invoice was paid.")
    expect(portal.page).to_have_title("Event types · Acme Billing")
    assert not any(session.token in request.url for request in portal.requests)


def test_a_new_link_in_the_same_tab_replaces_the_old(portal, link, client, customer, endpoint):
    client.subscribe(customer.id, endpoint.url, portal=True)
    portal.visit(link)
    expect(portal.rows("Endpoints")).to_have_count(1)
    portal.page.goto(client.create_portal_session(client.create_topic("customer-43").id).url)
    expect(portal.main).to_contain_text("No endpoints yet")
    portal.page.reload()
    expect(portal.main).to_contain_text("No endpoints yet")


def test_a_revoked_or_mangled_link_says_so_and_a_new_one_works(portal, link, client, customer):
    revoked = client.create_portal_session(customer.id)
    client.revoke_portal_sessions(customer.id, revoked.id)
    for ended in (revoked.url, link[:-4], f"{link}…"):
        portal.visit(ended, EXPIRED)
        portal.visit(link)


def test_a_link_that_expires_in_a_frame_says_so_and_tells_the_page_around_it(tab, client, customer, endpoint):
    client.set_portal(frame_origins=[endpoint.url.removesuffix("/hook")])
    # The guide makes no calls, so the portal has to notice by itself.
    frame(endpoint, f"{client.create_portal_session(customer.id, expires_in_seconds=3).url}&page=/guide")
    tab.goto(endpoint.url)
    expect(tab.frame_locator("iframe").get_by_role("heading", level=1)).to_have_text(EXPIRED)
    expect(tab).to_have_title("fanlog.portal.expired")


def test_frames_keep_their_own_links_even_without_storage(tab, link, client, customer, endpoints):
    app, receiver = endpoints(), endpoints()
    client.set_portal(frame_origins=[app.url.removesuffix("/hook")])
    client.subscribe(customer.id, receiver.url, portal=True)
    frame(app, link, client.create_portal_session(client.create_topic("customer-43").id).url)
    tab.add_init_script(BLOCK_STORAGE)
    tab.goto(app.url)
    for inner, text in zip(tab.main_frame.child_frames, [receiver.url, "No endpoints yet"], strict=True):
        expect(inner.get_by_role("main")).to_contain_text(text)
        with inner.expect_navigation():
            inner.evaluate("location.reload()")
        expect(inner.get_by_role("main")).to_contain_text(text)


def test_an_origin_that_the_tenant_did_not_name_cannot_frame_it(tab, link, client, endpoints):
    app, stranger = endpoints(), endpoints()
    client.set_portal(frame_origins=[app.url.removesuffix("/hook")])
    frame(stranger, link)
    with tab.expect_console_message(lambda message: "frame-ancestors" in message.text):
        tab.goto(stranger.url)
    expect(tab.frame_locator("iframe").locator("#app")).to_have_count(0)


def test_the_console_opens_a_topics_portal(console, customer):
    console.go(f"/topics/{customer.id}")
    console.press("Portal link")
    console.page.get_by_label("Read-only").check()
    console.press("Create link")
    with console.page.context.expect_page() as opened:
        console.follow("Open the portal")
    expect(opened.value.get_by_role("banner")).to_contain_text("Acme Billing")
    expect(opened.value.get_by_role("banner")).to_contain_text("Read-only")
