"""The record of what has been measured, and of the jobs that measured it."""
