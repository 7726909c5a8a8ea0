"""One reader for each trainer's recorded settings. A reader returns fields of `TrainingMetadata`."""
