"""Each capability's main flows, through the public API. Every test runs on both backends."""

import pytest


@pytest.fixture(params=["strict", "moto"])
def stack(request, stacks):
    return request.getfixturevalue("moto_stack") if request.param == "moto" else stacks()
