"""A pytest plugin that makes the garbage collector run less often: `-p tests.rare_collections`.

At Python's own settings it takes up to a third of a test's time, mostly in walking the imported modules.
"""

import gc


def pytest_configure():
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()
