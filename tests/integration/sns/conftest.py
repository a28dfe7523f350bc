import pytest

from tests.integration.sns.clients import Receiver, sns_client


@pytest.fixture
def sns(stack):
    return sns_client(stack)


@pytest.fixture
def arn(sns):
    return sns.create_topic(Name="orders")["TopicArn"]


@pytest.fixture
def receivers(stack, sns, endpoints):
    """Makes confirmed HTTP subscribers: `receivers(arn, RawMessageDelivery="true")`."""
    return lambda arn, **attributes: Receiver(stack, sns, endpoints(), arn, **attributes).confirm()
