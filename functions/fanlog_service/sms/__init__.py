"""Sending texts, for `POST /v1/sms` and for `sms` subscriptions alike."""
