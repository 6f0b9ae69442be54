"""One reader per file format. Each implements `base.FileReader`."""
