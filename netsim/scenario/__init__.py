"""Scenario files: from YAML text to the frozen, validated settings of each sweep point."""
