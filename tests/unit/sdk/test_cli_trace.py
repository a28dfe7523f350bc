def test_trace_says_why_there_is_no_record(cli, script):
    script.on("GET /v1/subscriptions/sub_1/messages/msg_1", {"state": "noRecord", "detail": "filteredOut"})
    result = cli("subscriptions", "trace", "sub_1", "msg_1")
    assert ["detail", "filteredOut"] in [line.split() for line in result.stdout.splitlines()]
