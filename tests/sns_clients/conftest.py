import os

import pytest


@pytest.fixture
def profile_of():
    """An environment in which the only AWS settings are the profile that a local stack wrote."""

    def environ(stack):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        return inherited | {
            "AWS_CONFIG_FILE": str(stack.folder / "aws-config"),
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_PROFILE": "fanlog",
            "AWS_EC2_METADATA_DISABLED": "true",
            # As well as the profile's own, so that a client which overlooks that still stays on loopback.
            "AWS_ENDPOINT_URL": f"{stack.url}/sns",
            "no_proxy": "*",
            "NO_PROXY": "*",
        }

    return environ
