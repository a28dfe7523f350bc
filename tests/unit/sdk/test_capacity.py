import json

import pytest
from typer.testing import CliRunner

from fanlog.capacity import sleeping
from fanlog.capacity.flows import Load
from fanlog.capacity.model import plan
from fanlog.capacity.usage import MILLION, cost, sns_cost
from fanlog.cli import app
from fanlog_service.provisioning import audit
from infra.options import read_options


def capacity(*arguments):
    return CliRunner().invoke(app, ["capacity", *arguments])


def test_no_key_is_too_hot_at_the_design_load():
    assert [key.name for key in plan(Load()).hot_keys if key.share > 1] == []


def test_a_load_beyond_a_ceiling_names_the_key():
    lines = capacity("--publishes", "2000000", "--topics", "1").output.splitlines()
    assert any("one writer" in line and "TOO HOT" in line for line in lines)


def test_more_texts_than_a_routes_workers_can_send_are_too_many():
    assert [key.name for key in plan(Load(texts=300)).hot_keys if key.share > 1] == ["A route's workers"]


def test_it_says_that_it_is_a_model():
    assert capacity().output.startswith("This is a model")
    assert json.loads(capacity("--json").output)["note"].startswith("This is a model")


def test_what_a_load_does_not_use_is_not_listed():
    assert "A route's item" in capacity().output
    assert "A route's item" not in capacity("--receipts", "0").output


def test_the_stack_accepts_the_options_that_it_suggests():
    planned = plan(Load())
    options = read_options(planned.stack_options)
    assert options.warm_throughput["messages"].writes >= Load().publishes
    assert options.provisioned_concurrency == {"ingest": planned.concurrency["ingest"]}


def test_a_small_load_needs_no_quota_or_option_and_costs_more_than_sns():
    planned = plan(Load(publishes=1, deliveries=4, receipts=0, receipt_burst=0, topics=1))
    assert (planned.quotas_to_raise, planned.stack_options, planned.topic_partitions) == ([], {}, 1)
    assert sum(planned.monthly_cost.values()) > planned.monthly_cost["idle"] > planned.sns_monthly_cost


@pytest.mark.parametrize(
    "arguments",
    ["--deliveries 0 --receipts 0", "--publishes 1", "--publishes 10000000 --batch 10", "--topics 1000000"],
)
def test_extreme_loads_have_a_positive_cost(arguments):
    costs = json.loads(capacity("--json", *arguments.split()).output)["capacity"]["monthlyCost"]
    assert min(costs.values()) >= 0 < sum(costs.values())


def test_prices_add_up_across_tables():
    assert cost({"write_units:log": MILLION, "write_units:messages": MILLION, "seconds": 9}) == pytest.approx(
        1.25
    )
    assert sns_cost(MILLION, 4 * MILLION) == pytest.approx(2.90)


def test_idle_subscriptions_cost_their_messages_and_an_audit_that_stops_growing():
    def idle(count, messages):
        options = ("--idle-subscriptions", str(count), "--idle-messages", str(messages))
        return json.loads(capacity("--json", *options).output)["capacity"]["monthlyCost"][
            "idle_subscriptions"
        ]

    assert idle(0, 500) == 0 < idle(20_000, 0) == idle(200_000, 0) < 20
    assert idle(20_000, 1000) - idle(20_000, 500) == pytest.approx(idle(20_000, 500) - idle(20_000, 0))
    assert "Of the idle subscriptions" in capacity("--idle-subscriptions", "20000").output


def test_a_load_gets_the_mappings_that_its_subscriptions_have_the_traffic_for():
    assert plan(Load(topics=1000)).stack_options["maxMappings"] == 4000
    thin = plan(Load(publishes=10, deliveries=20, receipts=0, receipt_burst=0, topics=10_000))
    assert "maxMappings" not in thin.stack_options
    assert thin.monthly_cost["idle"] < 50


def test_the_model_audits_as_often_as_the_service():
    assert sleeping.AUDIT_SECONDS == audit.EVERY_SECONDS
    # Each subscription is two items, and half of its topic's two.
    assert 3 * sleeping.AUDITED_PER_RUN == audit.ITEMS_PER_PAGE * audit.PAGES_PER_RUN
