"""MLflow tracking. Only aggregates are logged: never an image, a caption, a file name or a single image's score."""
