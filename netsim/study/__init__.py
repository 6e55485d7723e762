"""Studies: plan the runs of a scenario, execute them, and keep what they leave."""
