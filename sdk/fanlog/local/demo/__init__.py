"""`fanlog demo`: the main job, run for real on the local stack and told step by step."""

from fanlog.errors import FanlogError
from fanlog.local.demo import customer, history, orders, sms
from fanlog.local.demo.narrator import Narrator, StepMissing
from fanlog.local.live import LocalStack


def run() -> int:
    """Return the exit status: 1 if any step did not happen."""
    narrator = Narrator()
    try:
        with LocalStack() as stack:
            narrator.act("Start")
            narrator.step("ready", f"Fanlog is listening on {stack.url}")
            client = stack.client()
            topic = orders.play(narrator, stack.url, client)
            history.play(narrator, client, topic)
            customer.play(narrator, stack.url, client)
            sms.play(narrator, stack.url, client)
    except (StepMissing, FanlogError) as error:
        narrator.fail(str(error))
        return 1
    narrator.act("Done. `fanlog dev` keeps a stack running for your own code, with a portal to open.")
    return 0
