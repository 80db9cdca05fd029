"""From pairs to people: matching a pool of accounts, resolving links into people, and ids that last."""
