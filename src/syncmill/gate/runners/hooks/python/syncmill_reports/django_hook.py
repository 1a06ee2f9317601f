"""Makes Django's runner report from before it loads the tests. The rest is unittest's."""

import functools
from typing import Any

from .report import TESTS_FAILED_STATUS, is_wanted
from .unittest_hook import reporting


def install(module: Any) -> None:
    """Wrap the runner in `django.test.runner`."""
    if not is_wanted():
        return
    original = module.DiscoverRunner.run_tests

    @functools.wraps(original)
    def run_tests(runner: Any, *arguments: Any, **options: Any) -> Any:
        with reporting() as report:
            if report:
                runner.failfast = False  # Parallel workers take it from here, and not from the result.
            failures = original(runner, *arguments, **options)
        # `manage.py test` exits with 1 unless this count is 0.
        if report and failures and report.withhold(TESTS_FAILED_STATUS):
            return 0
        return failures

    module.DiscoverRunner.run_tests = run_tests
