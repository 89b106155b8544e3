"""Finding closed statements. The operator, who sends them out, reads every workspace's."""

from datetime import date

from ..kit.database import Session
from ..kit.paging import Page, Window, page
from ..kit.refusals import not_found
from ..kit.settings import Settings
from ..workspaces.callers import Caller
from .tables import Statement


async def get_statement(session: Session, caller: Caller, uid: str) -> Statement:
    statement = await session.get(Statement, uid)
    if statement is None or not (caller.is_operator or statement.workspace_uid == caller.workspace_uid):
        raise not_found("statement", uid)
    return statement


async def statements(
    session: Session, caller: Caller, of_all: bool, month: date | None, window: Window
) -> Page[Statement]:
    if of_all:
        caller.require_operator("list every workspace's statements")
    where = [] if of_all else [Statement.workspace_uid == caller.workspace_uid]
    where += [Statement.month == month] if month else []
    return await page(session, Statement, *where, window=window, newest_first=True)


def statement_url(settings: Settings, uid: str, extension: str) -> str:
    return f"{settings.public_url}/api/statements/{uid}.{extension}"
