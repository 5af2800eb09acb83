"""What the device keeps over a restart: its state, its event log and its working memory."""
