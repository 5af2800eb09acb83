"""The trainer service, and the store that it shares with `askance fleet`."""
