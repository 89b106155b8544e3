"""Queries, made from the schema, that between them read every field of a sample of what a workspace has stored."""

import math
from collections import defaultdict

from graphql import get_named_type, is_leaf_type, is_required_argument, is_union_type

MOST_OF_A_KIND, MOST_CONVERSATIONS_AN_AGENT = 25, 4
PAGE_SIZES = (30, 3)
# These tell of the installed plugins, and not of what is stored.
NOT_STORED = {"connectors", "alertChannelTypes", "trainers"}


def required(field):
    return {name for name, argument in field.args.items() if is_required_argument(argument)}


class Survey:
    """An object that can be looked up by itself is only named where it is met, and is read later."""

    def __init__(self, schema, post):
        self._schema, self._post, self._roots = schema, post, schema.query_type.fields
        self._lookups = {
            get_named_type(field.type).name: name
            for name, field in self._roots.items()
            if required(field) == {"uid"} and not name.endswith("Preview")
        }
        self._met = defaultdict(dict)

    def answers(self):
        """Pairs of a query and its answer."""
        agents = [each["uid"] for each in self._nodes("agents", "uid")]
        for name, field in self._roots.items():
            if name in NOT_STORED or name.endswith("Preview"):
                continue
            if not required(field):
                yield from self._read(name)
            elif required(field) == {"agent"}:
                for agent in agents:
                    yield from self._read(name, f'agent: "{agent}"')
        for agent in agents:
            conversations = self._nodes(f'conversations(agent: "{agent}", first: 200)', "id")
            for each in spread(conversations, MOST_CONVERSATIONS_AN_AGENT):
                yield from self._read("conversation", f'agent: "{agent}"', f'id: "{each["id"]}"')
        read = set()
        while kind := next((kind for kind in self._met if kind not in read), None):
            read.add(kind)
            for uid in spread(list(self._met[kind]), MOST_OF_A_KIND):
                yield from self._read(self._lookups[kind], f'uid: "{uid}"')

    def _nodes(self, call, field):
        (found,) = self._post(f"{{ {call} {{ nodes {{ {field} }} }} }}")["data"].values()
        return found["nodes"]

    def _read(self, name, *arguments):
        """A query for each of the object's parts, which keeps each within the API's limits."""
        field = self._roots[name]
        paged = "first" in field.args
        given = ", ".join([*arguments, *[f"first: {PAGE_SIZES[0]}"] * paged])
        parts = list(self._fields(get_named_type(field.type), (), paged))
        plain = " ".join(part for part in parts if "{" not in part)
        for part in filter(None, [plain, *(part for part in parts if "{" in part)]):
            query = f"{{ {name}{f'({given})' * bool(given)} {{ {part} }} }}"
            answer = self._post(query)
            self._note(answer.get("data"))
            yield query, answer

    def _fields(self, kind, above, pages):
        if is_union_type(kind):
            for member in kind.types:
                yield f"... on {member.name} {{ {' '.join(self._fields(member, above, pages))} }}"
            return
        for name, field in kind.fields.items():
            inner = get_named_type(field.type)
            if name == "edges" or required(field) or inner.name in above:
                continue
            if is_leaf_type(inner):
                yield name
            elif inner.name in self._lookups or inner.name in ("Agent", "Conversation", "Run"):
                yield f"{name} {{ __typename uid }}"
            else:
                paged = "first" in field.args
                call = f"{name}(first: {PAGE_SIZES[bool(pages)]})" if paged else name
                yield f"{call} {{ {' '.join(self._fields(inner, (*above, kind.name), pages or paged))} }}"

    def _note(self, value):
        if isinstance(value, dict) and value.get("__typename") in self._lookups:
            self._met[value["__typename"]][value["uid"]] = None
        elif isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                self._note(each)


def spread(items, most):
    return items[:: math.ceil(len(items) / most) or 1]
