"""Calling boto3, which blocks, from among concurrent sends."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fanlog_service.platform import Platform

T = TypeVar("T")


async def off_loop(platform: Platform, work: Callable[[], T]) -> T:
    return work() if platform.threads == 1 else await asyncio.to_thread(work)


async def pause_until(platform: Platform, moment: float) -> None:
    """It takes no thread, since those are few and other sends need them meanwhile."""
    if (seconds := moment - platform.clock.now()) <= 0:
        return
    if platform.threads == 1:
        platform.clock.sleep(seconds)
    else:
        await asyncio.sleep(seconds)
