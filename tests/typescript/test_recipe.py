"""examples/typescript, built and run against the local stack by the commands that its page gives."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from fanlog.receiver import new_secret

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "typescript"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typescript") / "example"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "api.d.ts"))
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    shutil.copy(Path(__file__).with_name("types.ts"), folder)
    return folder


@pytest.fixture(scope="module")
def run(project, fanlog_stack):
    def run(*command):
        with_settings = ["sh", "-ec", '. "$0"; exec "$@"', fanlog_stack.folder / "env.sh", *command]
        environ = os.environ | {"no_proxy": "*", "npm_config_update_notifier": "false"}
        done = subprocess.run(
            with_settings, cwd=project, env=environ, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def printed(run):
    run("npm", "run", "types")
    return run("npm", "start", "--silent")


@pytest.fixture
def node(run, printed):
    """Runs a script beside the compiled example, with `given` in scope, and returns what it prints."""

    def node(script, **given):
        return run("node", "--input-type=module", "--eval", f"const given = {json.dumps(given)};\n{script}")

    return node


def test_the_example_compiles_receives_its_event_and_opens_a_portal_session(printed, fanlog_stack):
    published, received, seen, portal = printed.splitlines()
    message_id = published.removeprefix("Published ")
    assert received == f'Received {message_id}: invoice.paid {{"invoice":123,"cents":4200}}'
    assert re.fullmatch(r"The customer sees sub_\w+", seen)
    assert re.fullmatch(rf"Portal: {fanlog_stack.url}/portal/\w+#token=\S+", portal)


def test_only_a_model_without_fields_is_an_empty_object(printed, project):
    empty = re.findall(r"^\s+(\w+)\??: .*Record<string, never>", (project / "api.d.ts").read_text(), re.M)
    assert empty == ["Settled"]


def test_awkward_paths_and_queries_are_signed_and_an_error_names_its_cause(node, fanlog_client):
    topic, reference = fanlog_client.create_topic("awkward"), "a b+c/é&=*'(1)"
    script = """
        import { setTimeout } from "node:timers/promises";
        import { connect, ok } from "./dist/fanlog.js";
        const { FANLOG_URL, FANLOG_ACCESS_KEY_ID, FANLOG_SECRET_ACCESS_KEY, FANLOG_REGION } = process.env;
        const fanlog = connect(FANLOG_URL, {
          accessKeyId: FANLOG_ACCESS_KEY_ID, secretAccessKey: FANLOG_SECRET_ACCESS_KEY, region: FANLOG_REGION,
        });
        const path = { topicId: given.topic }, query = { clientRef: given.reference };
        const publish = (...messages) =>
          ok(fanlog.POST("/v1/topics/{topicId}/messages:batch", { params: { path }, body: { messages } }));
        const find = () => ok(fanlog.GET("/v1/topics/{topicId}/messages", { params: { path, query } }));
        await publish({ body: "café", ...query });
        let found;
        while (!([found] = (await find()).messages).length) await setTimeout(100);
        console.log(found.body);
        await publish({ body: "", eventType: "not a name" }).catch((error) => console.log(error.message));
    """
    found, error = node(script, topic=topic.name, reference=reference).splitlines()
    assert found == "café"
    assert re.match(r"Fanlog answered 400: .*eventType", error)


def test_the_receiver_refuses_what_it_should_not_act_on(node, endpoint):
    secret, now = new_secret(), datetime.now(UTC)

    def call(signed_with=secret, **fields):
        body = json.dumps({"type": "Notification", "topicId": "top_ours", **fields})
        signature = Webhook(signed_with).sign("msg_1", now, body)
        stamp = str(int(now.timestamp()))
        return [{"webhook-id": "msg_1", "webhook-timestamp": stamp, "webhook-signature": signature}, body]

    stack_url = endpoint.url
    calls = [
        call(body="genuine"),
        call(new_secret(), body="forged"),
        call(topicId="top_theirs", body="another topic's"),
        call(type="SubscriptionConfirmation", confirmUrl=f"{stack_url}-2/v1/subscriptions/confirm?token=a"),
    ]
    script = """
        import { receive } from "./dist/receiver.js";
        const receiver = { ...given, topicId: "top_ours", handle: ({ body }) => console.log(body) };
        for (const [headers, body] of given.calls) {
          console.log(String(await receive(receiver, headers, Buffer.from(body))));
        }
    """
    answers = node(script, secret=secret, stackUrl=stack_url, calls=calls).split()
    assert answers == ["genuine", "204", "401", "403", "403"]
    assert endpoint.calls == []


def test_the_pages_code_is_the_examples():
    source = "".join(path.read_text() for path in EXAMPLE.glob("*.ts"))
    quoted = re.findall(r"^```ts\n(.*?)^```$", (ROOT / "docs" / "typescript.md").read_text(), re.M | re.S)
    assert quoted
    assert [code for code in quoted if code not in source] == []
