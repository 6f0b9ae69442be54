"""One definition per metric: its name, tasks, direction, range, unit and formula."""
