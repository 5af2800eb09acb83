"""All of the service's SQL: one module a table, each with a typed row and its queries.

The rules for when a row may change are in the modules of `fleet/`, which every front end calls.
"""
