from claude_hooks.client.common.backoff import pause_after


def test_the_pause_doubles_up_to_its_limit_however_long_the_outage():
    pauses = [pause_after(failures, 0.5, 3) for failures in (1, 2, 3, 4, 10**6)]
    assert pauses == [0.5, 1, 2, 3, 3]
