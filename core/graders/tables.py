from datetime import datetime

from sqlalchemy.orm import Mapped

from ..agents.tables import Declared, one_current_per_name
from ..kit.database import Json


class Grader(Declared):
    """One version of the grader for a category, which is its `name`."""

    __tablename__ = "graders"
    __table_args__ = (one_current_per_name(),)

    critical: Mapped[bool]
    expectations: Mapped[list[Json]]
    published_at: Mapped[datetime | None]
