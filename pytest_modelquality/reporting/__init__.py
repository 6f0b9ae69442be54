"""Formatting of results as text, Markdown, JSON, HTML and plots. Nothing here changes the status of a check."""
