"""Images, label files, model files and project files."""
