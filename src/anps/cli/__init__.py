"""The `anps` command: parse and print, with one file for each verb."""
