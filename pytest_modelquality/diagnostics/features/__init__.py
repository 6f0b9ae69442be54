"""The search for the input feature that broke, or for a change in the preprocessing of many."""
