from fanlog import Draft


def test_only_a_repeated_deduplication_id_is_called_a_duplicate(stack, fifo):
    path, draft = f"/v1/topics/{fifo.id}/messages", {"body": "x", "groupId": "g", "deduplicationId": "d"}
    first, repeat = (stack.signed("POST", path, draft).json() for _ in range(2))
    stack.advance(601)
    later = stack.signed("POST", path, draft).json()
    assert repeat == first | {"duplicate": True}
    assert first.keys() == later.keys() == {"messageId", "partition", "offset"}


def test_a_batch_marks_repeats_of_an_earlier_call_and_of_its_own_messages(client, fifo):
    client.publish(fifo.id, "x", group_id="g", deduplication_id="d")
    drafts = [Draft("x", group_id="g", deduplication_id=name) for name in ("d", "e", "e", None)]
    assert [each.duplicate for each in client.publish_batch(fifo.id, drafts)] == [True, False, True, False]
