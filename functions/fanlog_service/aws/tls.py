"""botocore has urllib3 load the certificate authorities for each new connection, at about 30 ms of CPU."""

import ssl
import threading
from typing import Any

from botocore.httpsession import create_urllib3_context


class SharedTls:
    """Gives clients one context, with botocore's own settings, that loads each file of authorities once."""

    def __init__(self) -> None:
        self._context: Any = create_urllib3_context()
        self._context.load_verify_locations = self._load_once
        self._loaded: set[tuple[Any, ...]] = set()
        self._lock = threading.Lock()

    def apply_to(self, client: Any) -> None:
        # botocore has no setting for a client's context. The bundle pins its version, and a test checks this.
        client._endpoint.http_session._manager.connection_pool_kw["ssl_context"] = self._context

    def _load_once(self, *locations: Any) -> None:
        with self._lock:
            if locations not in self._loaded:
                ssl.SSLContext.load_verify_locations(self._context, *locations)
                self._loaded.add(locations)
