"""Switches of model, what each has saved, and the guard on outcomes after one."""
