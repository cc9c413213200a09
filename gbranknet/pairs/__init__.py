"""The pairs that labels imply, which the loss and the metrics both work on."""
