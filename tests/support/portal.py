"""Calling the stepped stack with a portal token."""

import json

from fanlog import Client


def portal_client(stack, topic_id, **session):
    made = stack.client.create_portal_session(topic_id, **session)
    stepped = {"transport": stack.transport, "clock": stack.clock.now, "sleep": stack.clock.sleep}
    client = Client.from_portal_token(stack.url, made.token, **stepped)
    client.token, client.session_id = made.token, made.id
    return client


def with_token(stack, token, method, path, body=None):
    """One request, which no client repeats."""
    text = "" if body is None else json.dumps(body)
    return stack.request(method, path, text, {"authorization": f"Bearer {token}"})
