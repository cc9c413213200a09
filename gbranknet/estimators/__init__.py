"""The rankers that users train: each resolves its settings, and hands a learner to the loop."""
