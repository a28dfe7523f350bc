"""How the console's and the portal's files are served. tests/browser has what they do."""

import re
from urllib.parse import urljoin

import pytest

from fanlog_service.console.site import STATIC, Site, read_files

REFERENCE = re.compile(r'(?:href=|src=|from |new URL\()"([./][^"]*)"')


def assets_of(page):
    return re.search(r'src="(.*)/main.js"', page)[1]


def test_the_pages_lead_to_every_file_and_each_is_served_without_a_key(stack):
    pages = ["/console", f"/portal/{stack.client.account_id}"]
    served, wanted = {}, set(pages)
    while wanted:
        path = wanted.pop()
        served[path] = reply = stack.request("GET", path)
        assert reply.status == 200, path
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        wanted |= {urljoin(path, found) for found in REFERENCE.findall(reply.body.decode())} - served.keys()

    assert len(served) == sum(path.is_file() for path in STATIC.rglob("*"))
    assert [served.pop(page).headers["cache-control"] for page in pages] == ["no-store"] * 2
    assert all("immutable" in reply.headers["cache-control"] for reply in served.values())


def test_changing_any_file_moves_them_all_out_of_a_browsers_cache():
    event = {"rawPath": "/console", "requestContext": {}}
    files = read_files()
    before, after = (Site(each)(event)["body"] for each in (files, {**files, "ui/dom.js": ""}))
    assert assets_of(before) != assets_of(after)


@pytest.mark.parametrize(
    "name", ["absent.js", "../site.py", "..%2Fsite.py", "index.html", "portal.html", "ui"]
)
def test_nothing_else_is_served(stack, name):
    assets = assets_of(stack.request("GET", "/console").body.decode())
    assert stack.request("GET", f"{assets}/{name}").status == 404


def test_a_trailing_slash_leads_to_the_console(stack):
    reply = stack.request("GET", "/console/")
    assert (reply.status, reply.headers["location"]) == (308, "/console")
