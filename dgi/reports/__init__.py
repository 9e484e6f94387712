"""Whether training helped: a model beside its baselines, and a page that shows it."""

from dgi.reports.comparison import Comparison, compare_links
from dgi.reports.page import report, require_reportable
