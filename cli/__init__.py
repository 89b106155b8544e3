"""The commands. Modules here import slow libraries late, so that `--help` stays quick."""
