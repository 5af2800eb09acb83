"""Tells people of alerts, through Apprise. It only reads the service's database."""
