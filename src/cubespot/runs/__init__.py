"""The result folder of either job: its lock, its record, its tables, and batches."""
