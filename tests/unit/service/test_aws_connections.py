"""Real botocore clients, over TLS to a server on loopback."""

import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from botocore.exceptions import SSLError

from fanlog_service.aws.clients import Clients, boto3_factory


class AnswerAndHangUp(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-length: 2\r\n\r\n{}")


@pytest.fixture
def clients_of(tmp_path, monkeypatch):
    """Starts a server with a certificate for that name, which is signed by our authority or by another."""
    ours, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ours.cert_pem.write_to_path(tmp_path / "authorities.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), AnswerAndHangUp) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "authorities.pem"))
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def start(name, authority=ours):
            authority.issue_cert(name).configure_cert(context)
            return Clients(boto3_factory("us-east-1"))

        yield start
        server.shutdown()


def test_authorities_are_loaded_once_for_all_connections_of_all_clients(clients_of, monkeypatch):
    clients, loads, load = clients_of("127.0.0.1"), [], ssl.SSLContext.load_verify_locations
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *given: loads.append(load(*given)))
    calls = [clients.sqs.list_queues, clients.dynamodb.list_tables] * 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: call(), calls))
    assert len(loads) == 1


def test_certificate_from_an_unknown_authority_is_refused(clients_of):
    with pytest.raises(SSLError, match="CERTIFICATE_VERIFY_FAILED"):
        clients_of("127.0.0.1", trustme.CA()).sqs_in("us-east-1").list_queues()


def test_certificate_for_another_name_is_refused(clients_of):
    with pytest.raises(SSLError, match="doesn't match"):
        clients_of("other.test").sqs_in("us-east-1").list_queues()
