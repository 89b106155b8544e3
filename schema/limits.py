"""Limits on a request's depth and cost, worked out before anything runs.

Each object costs 1, or what its field declares, times the page sizes above it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLNamedType,
    InlineFragmentNode,
    OperationDefinitionNode,
    SchemaMetaFieldDef,
    SelectionSetNode,
    TypeMetaFieldDef,
    ValidationContext,
    ValidationRule,
    get_named_type,
    get_nullable_type,
    is_list_type,
    value_from_ast_untyped,
)
from strawberry.extensions import SchemaExtension

from ..core.kit.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from ..core.kit.refusals import Refusal, RefusalCode
from .refusals import as_error

MAX_DEPTH = 12
MAX_COST = 50_000
MAX_TOKENS = 3_000
MAX_QUERY_LENGTH = 100_000
DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)

ROOT_COSTS = {"Query": 100, "Subscription": 100, "Mutation": 1_000}
UNPAGED_LIST_SIZE = 5
INTROSPECTION = {"__schema": SchemaMetaFieldDef, "__type": TypeMetaFieldDef}
# The schema's types, as introspection lists them.
TYPES = 50
# For a field that reads all of a run's replays, or a whole transcript.
HEAVY = {"cost": 50}
# For a field that reads all of an agent's tests.
PREVIEW = {"cost": 1_000}


class LimitCost(SchemaExtension):
    def on_operation(self) -> Iterator[None]:
        variables = self.execution_context.variables or {}

        class WithinLimits(ValidationRule):
            def enter_operation_definition(self, node: OperationDefinitionNode, *_: Any) -> None:
                if refusal := _Meter(self.context, node, variables).refusal():
                    self.report_error(as_error(refusal))

        self.execution_context.validation_rules += (WithinLimits,)
        yield

    def on_parse(self) -> Iterator[None]:
        query = self.execution_context.query or ""
        # Python refuses to read a number of several thousand digits.
        if len(query) > MAX_QUERY_LENGTH or "0" * 1000 in query.translate(DIGITS_TO_ZERO):
            cause = (
                f"The query is longer than {MAX_QUERY_LENGTH:,} characters, or has a number of 1,000 digits."
            )
            raise as_error(Refusal(RefusalCode.LIMIT_EXCEEDED, cause, "Pass long values as variables."))
        yield


class _Meter:
    def __init__(
        self, context: ValidationContext, operation: OperationDefinitionNode, variables: Mapping[str, Any]
    ) -> None:
        self._context = context
        self._operation = operation
        self._variables = {
            declared.variable.name.value: value_from_ast_untyped(declared.default_value)
            for declared in operation.variable_definitions or ()
            if declared.default_value
        } | dict(variables)
        self._fragments: dict[str, tuple[int, int]] = {}

    def refusal(self) -> Refusal | None:
        root = self._context.schema.get_root_type(self._operation.operation)
        cost, depth = self._selections(self._operation.selection_set, root)
        if depth > MAX_DEPTH:
            cause = f"The request is {depth} fields deep, and the limit is {MAX_DEPTH}."
        elif cost > MAX_COST:
            cause = f"The request could cost {cost:,}, and the limit is {MAX_COST:,}."
        else:
            return None
        return Refusal(
            RefusalCode.LIMIT_EXCEEDED, cause, "Ask for smaller pages with `first`, or split the request."
        )

    def _selections(
        self, selections: SelectionSetNode | None, parent: GraphQLNamedType | None
    ) -> tuple[int, int]:
        """Cost and depth. Anything unknown counts for nothing here, since other rules refuse it."""
        parts = [self._selection(node, parent) for node in selections.selections] if selections else []
        return sum(cost for cost, _ in parts), max((depth for _, depth in parts), default=0)

    def _selection(self, node: object, parent: GraphQLNamedType | None) -> tuple[int, int]:
        schema = self._context.schema
        if isinstance(node, FieldNode):
            field = INTROSPECTION.get(node.name.value) or getattr(parent, "fields", {}).get(node.name.value)
            return self._field(node, field, parent.name) if field and parent else (0, 0)
        if isinstance(node, InlineFragmentNode):
            narrowed = schema.get_type(node.type_condition.name.value) if node.type_condition else parent
            return self._selections(node.selection_set, narrowed)
        assert isinstance(node, FragmentSpreadNode)
        name = node.name.value
        if name not in self._fragments:
            # Measured once, however often it is spread. The first entry stops a cycle.
            self._fragments[name] = (0, 0)
            if fragment := self._context.get_fragment(name):
                narrowed = schema.get_type(fragment.type_condition.name.value)
                self._fragments[name] = self._selections(fragment.selection_set, narrowed)
        return self._fragments[name]

    def _field(self, node: FieldNode, field: GraphQLField, parent_name: str) -> tuple[int, int]:
        inner_cost, inner_depth = self._selections(node.selection_set, get_named_type(field.type))
        if parent_name.startswith("__") or node.name.value in INTROSPECTION:
            # It needs no key, so it gets no aliases to multiply itself with. Tools ask it deeply, and that is free.
            listed = UNPAGED_LIST_SIZE if is_list_type(get_nullable_type(field.type)) else 1
            size = TYPES if node.name.value == "types" else listed
            return (MAX_COST + 1 if node.alias else bool(node.selection_set) + size * inner_cost), 0
        declared = field.extensions["strawberry-definition"].metadata.get("cost", 0)
        own = max(declared, ROOT_COSTS.get(parent_name, 0), 1 if node.selection_set else 0)
        if "first" in field.args:
            size = self._page_size(node)
        elif is_list_type(get_nullable_type(field.type)) and not parent_name.endswith("Connection"):
            size = UNPAGED_LIST_SIZE
        else:
            size = 1
        return own + size * inner_cost, inner_depth + 1

    def _page_size(self, node: FieldNode) -> int:
        for argument in node.arguments or ():
            if argument.name.value == "first":
                size = value_from_ast_untyped(argument.value, self._variables)
                if isinstance(size, int | float):
                    return int(max(1, min(size, MAX_PAGE_SIZE)))
        return DEFAULT_PAGE_SIZE
