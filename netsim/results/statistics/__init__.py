"""Outcomes over seeds, their intervals, the winner rule, and crossovers."""
