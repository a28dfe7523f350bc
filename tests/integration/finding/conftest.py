from urllib.parse import quote, urlencode

import pytest


@pytest.fixture
def pages(stack):
    """Every page of a list, as the API gave it."""

    def pages(path, client=None, **query):
        found = []
        while not found or found[-1]["nextPageToken"]:
            token = {"pageToken": found[-1]["nextPageToken"]} if found else {}
            reply = stack.signed("GET", f"{path}?{urlencode(query | token, quote_via=quote)}", client=client)
            assert reply.status == 200, reply.body
            found.append(reply.json())
        return found

    return pages


@pytest.fixture
def listed(pages):
    """The entries of all its pages."""

    def listed(path, client=None, **query):
        return [entry for page in pages(path, client, **query) for entry in next(iter(page.values()))]

    return listed
