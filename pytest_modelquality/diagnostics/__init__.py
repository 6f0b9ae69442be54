"""The search for the likely cause of a failed check. It returns structured findings and never changes an outcome."""
