import pytest

from fanlog_service.receipts import quality
from tests.integration.sms.carriers import Provider


@pytest.fixture
def twilio(stack, endpoints):
    return Provider(stack, endpoints())


@pytest.fixture
def vonage(stack, endpoints):
    return Provider(stack, endpoints(), "vonage")


@pytest.fixture(params=["twilio", "vonage"])
def carrier(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def in_order(monkeypatch):
    """No text tries another route first, as one in ten otherwise does."""
    monkeypatch.setattr(quality, "PROBE_SHARE", 0)
