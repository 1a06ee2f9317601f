"""Makes Django's runner report from before it loads the tests. The rest is unittest's."""

import functools
from typing import Any

from .report import is_wanted
from .unittest_hook import reporting


def install(module: Any) -> None:
    """Wrap the runner in `django.test.runner`."""
    if not is_wanted():
        return
    original = module.DiscoverRunner.run_tests

    @functools.wraps(original)
    def run_tests(runner: Any, *arguments: Any, **options: Any) -> Any:
        with reporting() as is_outermost:
            if is_outermost:
                runner.failfast = False  # Parallel workers take it from here, and not from the result.
            return original(runner, *arguments, **options)

    module.DiscoverRunner.run_tests = run_tests
