"""Runs the watcher on live rows, and compares a new model with the old one."""
