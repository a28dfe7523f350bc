import asyncio
import base64
import importlib
import queue
import random
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from fanlog.receiver import new_secret

EXAMPLES = Path(__file__).parents[2] / "examples"


def through_fastapi(headers, body):
    app = importlib.import_module("examples.fastapi_receiver").app
    request = httpx.Request("POST", "http://127.0.0.1/hooks/orders", headers=headers, content=body)
    return asyncio.run(httpx.ASGITransport(app).handle_async_request(request)).status_code


def through_lambda(headers, body):
    event = {"headers": headers, "body": base64.b64encode(body).decode(), "isBase64Encoded": True}
    return importlib.import_module("examples.lambda_receiver").handler(event, None)["statusCode"]


@pytest.mark.parametrize(("example", "raw"), [(through_fastapi, False), (through_lambda, True)])
def test_receiver_confirms_itself_and_verifies(client, monkeypatch, capsys, example, raw):
    answered, topic, secret = queue.Queue(), client.create_topic("orders"), new_secret()
    monkeypatch.setenv("FANLOG_URL", client.url)
    monkeypatch.setenv("FANLOG_TOPIC_ID", topic.id)
    monkeypatch.setenv("FANLOG_SIGNING_SECRET", secret)

    class Front(BaseHTTPRequestHandler):
        def do_POST(self):
            headers, body = dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))
            status = example(headers, body)
            answered.put((status, example(headers, body + b"tampered")))
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Front) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/"
            client.subscribe(topic.id, url, signing_secret=secret, delivery_policy={"raw": raw})
            assert answered.get(timeout=60) == (204, 401)
            published = client.publish(topic.id, "order 84721")
            assert answered.get(timeout=60) == (204, 401)
        finally:
            server.shutdown()
    assert f"{published.id}: 'order 84721'" in capsys.readouterr().out


def test_broker_example_runs_by_itself(python):
    output, errors = python(EXAMPLES / "broker.py").communicate(timeout=120)
    assert sorted(line.rsplit("'", 1)[0] for line in output.splitlines()) == [
        "billing got b'order 84721",
        "billing got b'order 84722",
        "customs got b'order 84721",
    ], errors


@pytest.mark.slow
@pytest.mark.parametrize("log", [[], ["payments.db"]], ids=["service", "embedded"])
def test_ledger_applies_each_of_1000_payments_once_despite_kills(python, client, tmp_path, log):
    example, ledger = EXAMPLES / "exactly_once.py", tmp_path / "ledger.db"

    assert python(example, "publish", 1000, *log).wait(300) == 0
    rng, printed = random.Random(84721), ""
    for _ in range(10):
        process = python(example, "consume", ledger, *log)
        printed += "".join(process.stdout.readline() for _ in range(rng.randint(1, 90)))
        process.kill()
        printed += process.stdout.read()

    output, errors = python(example, "consume", ledger, *log).communicate(timeout=300)

    assert "holds 1000 payments" in output, errors
    with closing(sqlite3.connect(ledger)) as db:
        entries = db.execute("SELECT payment, cents FROM entries ORDER BY payment").fetchall()
    assert entries == [(n, 100 + n) for n in range(1000)]
    assert "Skipped" in printed + output, "no kill fell between an effect and its acknowledgement"
