"""Taking jobs from a queue, evaluating them, and posting the results."""
