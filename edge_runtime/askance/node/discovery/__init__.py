"""What `askance discover` makes of a broker's traffic: from messages to a config."""
