"""Getting per-test results out of test runners, without changing the command that starts them."""
