"""Reference models and replicas: fine-tunes of the base on random parts of the audited images, without any label."""
