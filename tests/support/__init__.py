"""What the tests stand on: a fake model provider, and the real product."""

import pytest

pytest.register_assert_rewrite("support.gateway")
