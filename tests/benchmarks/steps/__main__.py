import sys

from tests.benchmarks.figures import report
from tests.benchmarks.steps import figures

sys.exit(report(figures()))
