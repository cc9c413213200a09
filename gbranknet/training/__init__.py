"""The training loop, the learners that it drives, and the settings and objective they share."""
