"""Asks for models, and takes each release from its download to live use or a rollback."""
