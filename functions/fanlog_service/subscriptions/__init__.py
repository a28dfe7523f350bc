"""Subscriptions: their settings, secrets, health and cursors."""
