"""The tables that a run leaves behind, and their Parquet writer."""
