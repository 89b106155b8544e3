"""From traffic to tests: the production judge, findings, stress tests, and the tests built from them."""
