"""The names of the files in an output directory. MLflow artifacts have the same names."""

RESULT_FILE = "result.json"
SCORES_FILE = "scores.parquet"
REPORT_FILE = "report.html"
GALLERY_FILE = "gallery.html"
SUMMARY_FILE = "summary.md"
ASSESSMENT_FILE = "assessment.md"
JUNIT_FILE = "junit.xml"
COPIES_FILE = "copies.parquet"
AUDIT_FILES = (
    RESULT_FILE,
    SCORES_FILE,
    COPIES_FILE,
    REPORT_FILE,
    GALLERY_FILE,
    SUMMARY_FILE,
    ASSESSMENT_FILE,
    JUNIT_FILE,
)

STUDY_RECORD_FILE = "study.json"
STUDY_PAGE_FILE = "study.html"
STUDY_PLOT_FILE = "plot.svg"
TOKENS_PAGE_FILE = "tokens.html"
TOKENS_TABLE_FILE = "tokens.parquet"
HEATMAPS_PAGE_FILE = "heatmaps.html"
STUDY_FILES = (
    STUDY_RECORD_FILE,
    STUDY_PAGE_FILE,
    STUDY_PLOT_FILE,
    SUMMARY_FILE,
    TOKENS_PAGE_FILE,
    TOKENS_TABLE_FILE,
    HEATMAPS_PAGE_FILE,
)
STUDY_AUDITS_DIRECTORY = "audits"  # has one numbered output directory for each audited row of a study
