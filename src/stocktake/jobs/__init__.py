"""Running unattended: the steps of a run, workers, schedules, notifications and clusters."""
