"""What the device sends over MQTT: public alerts, and its session with the trainer service."""
