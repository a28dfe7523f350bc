"""Fanlog in CDK."""
