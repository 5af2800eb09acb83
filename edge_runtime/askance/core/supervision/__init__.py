"""What people set beside the learning: hard limits, acknowledgements, snoozes and maintenance."""
