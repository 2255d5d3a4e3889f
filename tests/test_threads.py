from coloc_dist.threads import thread_imap


def test_results_come_in_order_and_few_are_started_ahead():
    taken = []
    values = (taken.append(number) or number for number in range(50))
    for number, result in enumerate(thread_imap(str, values, threads=4, ahead=3)):
        assert result == str(number)
        assert len(taken) == min(50, number + 4)
