"""Calling boto3, which blocks, from among concurrent sends."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fanlog_service.platform import Platform

T = TypeVar("T")


async def off_loop(platform: Platform, work: Callable[[], T]) -> T:
    return work() if platform.threads == 1 else await asyncio.to_thread(work)
