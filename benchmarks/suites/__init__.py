"""The suites: each module or package here that has `GROUPS`, a list of `Group`s, is one."""
