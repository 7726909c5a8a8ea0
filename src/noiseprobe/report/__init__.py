"""Human-readable outputs (HTML pages, plots and summaries), and the directory that they are written to."""
