"""Inputs that are too large, too deep or too many, and what each is told. The tests and a benchmark send them."""

import gzip
import json
import secrets
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from duet_machines.api import app, graphql_mount, limits, switching
from duet_machines.core.conversations import decoding, files, validation
from duet_machines.core.kit import reading, serving
from duet_machines.core.workflows import yaml_document
from duet_machines.gateway import calls, requests
from duet_machines.plugins.otel import protobuf, routes
from duet_machines.schema import limits as queries
from support.capped import MIB

GZIP, DEFLATE = {"content-encoding": "gzip"}, {"content-encoding": "deflate"}
PROTOBUF, EVENTS = {"content-type": routes.PROTOBUF}, {"content-type": "text/event-stream"}
TRACES, LOGS = routes.TRACES.path, routes.LOGS.path
BODY, VALUES, DEPTH = decoding.MAX_BODY_BYTES, reading.MAX_VALUES, reading.MAX_DEPTH
# Twice the larger of the caps, so that whatever unfolds all of it dies.
BOMB_MIB = 2048
CHAT = b'{"messages":[{"role":"user","content":"Hi"}],"more":%s}'
TYPENAME = b'{"query":"{ __typename }","variables":{"unused":%s}}'


@dataclass(frozen=True)
class Case:
    name: str
    way: str
    make: Callable[[int], bytes]
    most: int
    """`make` is given one more than this, for the input that is refused."""
    status: int
    saying: str
    taken: str | None = None
    """What the answer says when `make` is given `most`. None if that is refused too, or is not worth its time."""
    headers: dict = field(default_factory=dict)

    def over(self):
        return self.make(self.most + 1)


def bomb(mebibytes, header=b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"):
    """Blocks that stand alone can be repeated, which saves compressing it all. No reader gets to its end."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return header + (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes


def packed(plain):
    return gzip.compress(plain, 1)


def nested(levels):
    return b"[" * levels + b"]" * levels


def repeated(value, times):
    return b"[" + (value + b",") * (times - 1) + value + b"]"


def after_one(rest=b"0"):
    """A good conversation comes first, and must not be stored if the request is refused. It adds 4 values."""
    return b'[{"id":"%s","ended":true},%s]' % (secrets.token_hex(8).encode(), rest)


def conversation(text="Hi", turns=1):
    return json.dumps(
        {"id": secrets.token_hex(8), "messages": [{"role": "user", "content": text}] * turns}
    ).encode()


def head(size):
    start, end = b"GET /healthz HTTP/1.1\r\nconnection: close\r\nx-filler: ", b"\r\n\r\n"
    return start.ljust(size - len(end), b"a") + end


def trailers(size):
    start = b"POST /graphql HTTP/1.1\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"
    return start + b"1\r\n{\r\n0\r\n" + b"a: b\r\n" * (size // 6)


def in_chunks(body):
    return (body[start : start + MIB] for start in range(0, len(body), MIB))


def asking(query, **variables):
    return json.dumps({"query": query, "variables": variables}).encode()


def deep_query(fields):
    path = ['agent(agent: "Support")', *["checks(first: 1)", "nodes", "agent"] * 4][: fields - 1]
    leaf = "totalCount" if path[-1].startswith("checks") else "uid"
    return asking("{ " + " { ".join([*path, leaf]) + " }" * fields)


def mutating(call, declared, **variables):
    refusal = "... on Refusal { code message problems { message } }"
    return asking(f"mutation({declared}) {{ {call} {{ __typename {refusal} }} }}", **variables)


def applying(rest):
    return mutating(
        "applyAgentFile(text: $text)", "$text: String!", text=f"name: Desk\nexternal: true\n{rest}"
    )


def doubling_aliases(times):
    return applying("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times)))


def uploading(lines):
    call = 'importItems(agent: "Support", source: "test", items: $items)'
    return mutating(call, "$items: String!", items="\n" * lines)


def redacting(pattern):
    return mutating("setPrivacy(redactedPatterns: [$pattern])", "$pattern: String!", pattern=pattern)


def wrapped(content, *numbers):
    """As protobuf fields of these numbers, from the inside out."""
    for number in numbers:
        size, length = len(content), bytearray()
        while size > 127:
            length.append(size & 127 | 128)
            size >>= 7
        content = bytes([number << 3 | 2, *length, size]) + content
    return content


def empty_spans(spans):
    return wrapped(b"\x12\x00" * spans, 2, 1)


def empty_attributes(fields):
    return wrapped(b"\x4a\x00" * (fields - 3), 2, 2, 1)


def json_spans(spans):
    return b'{"resourceSpans":[{"scopeSpans":[{"spans":%s}]}]}' % repeated(b"{}", spans)


STORED, ANSWERED, SERVED = '"stored":1', '"data":{"', "Hello"

# fmt: off
REQUESTS = [
    Case("head: size", "tcp", head, serving.MAX_HEAD_BYTES, 431, "Too Large", "200 OK"),
    Case("head: no end", "tcp", lambda n: head(n)[:-4], BODY, 431, "Too Large"),
    Case("head: trailers", "tcp", trailers, BODY, 431, "Too Large"),
    Case("head: pipelined", "tcp", lambda n: b"GET /healthz HTTP/1.1\r\n\r\n" * n, 1_000_000, 0, ""),

    Case("graphql: size without a key", "stranger", (TYPENAME % b"0").ljust, limits.SMALL_BYTES,
         401, "needs a valid API key", ANSWERED),
    Case("graphql: size with a wrong key", "stranger", (TYPENAME % b"0").ljust, limits.SMALL_BYTES,
         401, "needs a valid API key", headers={"authorization": "Bearer wrong"}),
    Case("graphql: chunks without a key", "stranger", lambda n: in_chunks((TYPENAME % b"0").ljust(n)),
         limits.SMALL_BYTES, 401, "needs a valid API key", ANSWERED),
    Case("graphql: size", "graphql", (TYPENAME % b"0").ljust, app.MAX_REQUEST_BYTES,
         413, "larger than 33,554,432 bytes", ANSWERED),
    Case("graphql: nesting", "graphql", lambda n: TYPENAME % nested(n - 2), DEPTH, 413, "100 levels", ANSWERED),
    Case("graphql: values", "graphql", lambda n: TYPENAME % repeated(b"0", n - 3), graphql_mount.MAX_VALUES,
         413, "500,000 values", ANSWERED),
    Case("graphql: batch", "graphql", lambda n: repeated(TYPENAME % b"0", n), 1, 400, "Unable to parse"),
    Case("graphql: bomb", "graphql", bomb, BOMB_MIB, 400, "Unable to parse", headers=GZIP),
    Case("graphql: query's length", "graphql", lambda n: asking("{ __typename }".ljust(n)),
         queries.MAX_QUERY_LENGTH, 200, "100,000 characters", ANSWERED),
    Case("graphql: query's tokens", "graphql", lambda n: asking("{" + " a" * n + "}"), queries.MAX_TOKENS,
         200, "3000 tokens"),
    Case("graphql: query's depth", "graphql", deep_query, queries.MAX_DEPTH, 200, "13 fields deep", ANSWERED),
    Case("graphql: query's cost", "graphql",
         lambda n: asking("{ " + " ".join(f"s{i}: savings {{ csv }}" for i in range(n)) + " }"), 50,
         200, "limit is 50,000"),
    Case("graphql: imported items", "graphql", uploading, decoding.MAX_ITEMS,
         200, "more than 100,000", "Imported"),
    Case("graphql: pattern's length", "graphql", lambda n: redacting("q" * n), 500,
         200, "longer than 500", '"Privacy"'),
    Case("graphql: pattern's program", "graphql", lambda n: redacting(r"\pL{1000}" * n), 50, 200, "too large"),

    Case("socket: size", "socket", b'{"type":"ping"}'.ljust, serving.MAX_SOCKET_MESSAGE_BYTES,
         1009, "exceeds limit", "pong"),
    Case("socket: nesting", "socket", lambda n: b'{"type":"ping","payload":%s}' % nested(n - 1), DEPTH,
         4400, "valid JSON", "pong"),

    Case("agent file: size", "graphql", lambda n: applying("#" * n), yaml_document.MAX_CHARACTERS,
         200, "8,000,000 characters"),
    Case("agent file: nesting", "graphql", lambda n: applying("a: " + nested(n).decode()), yaml_document.MAX_DEPTH,
         200, "50 levels"),
    Case("agent file: only brackets", "graphql", lambda n: applying("a: " + "[" * n), 1_000_000, 200, "nesting"),
    Case("agent file: values", "graphql", lambda n: applying("a: " + repeated(b"x", n).decode()),
         yaml_document.MAX_VALUES, 200, "400,000 values"),
    Case("agent file: aliases", "graphql", doubling_aliases, 40, 200, "400,000 values"),

    Case("conversations: size", "conversations", lambda n: after_one().ljust(n), BODY, 413, "32 MiB", STORED),
    Case("conversations: size in chunks", "conversations", lambda n: in_chunks(after_one().ljust(n)), BODY,
         413, "32 MiB", STORED),
    Case("conversations: size unfolded", "conversations", lambda n: packed(after_one().ljust(n)), BODY,
         413, "32 MiB once decompressed", STORED, GZIP),
    Case("conversations: bomb", "conversations", bomb, BOMB_MIB, 413, "once decompressed", headers=GZIP),
    Case("conversations: other encoding", "conversations", bomb, 1, 400, "neither gzip nor deflate",
         headers={"content-encoding": "gzip, gzip"}),
    Case("conversations: nesting", "conversations", lambda n: after_one(nested(n - 1)), DEPTH,
         413, "100 levels", STORED),
    Case("conversations: values", "conversations", lambda n: after_one(repeated(b"0", n - 4)), VALUES,
         413, "2,000,000 values", STORED),
    Case("conversations: only brackets", "conversations", lambda n: b"[" * n, BODY - 1, 413, "2,000,000 values"),
    Case("conversations: short strings", "conversations", lambda n: repeated(b'","', n), BODY // 4 - 2,
         413, "2,000,000 values"),
    Case("conversations: only escapes", "conversations", lambda n: b'"\\ud83d' + b"\\\\" * n, BODY // 2 - 9,
         400, "not JSON"),
    Case("conversations: items", "conversations", lambda n: after_one(b",".join([b"0"] * (n - 1))),
         decoding.MAX_ITEMS, 413, "100,000 items", STORED),
    Case("conversations: one's size", "conversations", lambda n: conversation("a" * n), validation.MAX_ITEM_BYTES,
         400, "larger than 8 MiB"),
    Case("conversations: one's messages", "conversations", lambda n: conversation(turns=n), validation.MAX_TURNS,
         400, "5,000 messages", STORED),

    Case("otlp: size", TRACES, bytes, BODY, 413, "32 MiB", headers=PROTOBUF),
    Case("otlp: bomb", TRACES, bomb, BOMB_MIB, 413, "once decompressed", headers=PROTOBUF | GZIP),
    Case("otlp: bomb of logs", LOGS, lambda n: bomb(n, b"\x78\x9c"), BOMB_MIB, 413, "once decompressed",
         headers=PROTOBUF | DEFLATE),
    Case("otlp: spans", TRACES, empty_spans, routes.MAX_ENTRIES, 413, "50,000 spans", "", PROTOBUF),
    Case("otlp: fields", TRACES, empty_attributes, protobuf.MAX_FIELDS, 413, "1,000,000 fields", headers=PROTOBUF),
    Case("otlp: only fields", TRACES, empty_spans, BODY // 2 - 9, 413, "1,000,000 fields", headers=PROTOBUF),
    Case("otlp: nesting", TRACES, lambda n: wrapped(b"", *[1, 5] * n, 2, 9, 2, 2, 1), 5_000,
         400, "not an ExportTraceServiceRequest", headers=PROTOBUF),
    Case("otlp: spans in JSON", TRACES, json_spans, routes.MAX_ENTRIES, 413, "50,000 spans", ""),
    Case("otlp: values in JSON", TRACES, json_spans, BODY // 4, 413, "2,000,000 values"),
    Case("otlp: nesting in JSON", TRACES, lambda n: b'{"a":%s}' % nested(n - 1), DEPTH, 413, "100 levels", "{}"),

    Case("vapi: size", "vapi", b'{"message":{"type":"hang"}}'.ljust, BODY, 413, "32 MiB", "{}"),
    Case("vapi: bomb", "vapi", bomb, BOMB_MIB, 413, "once decompressed", headers=GZIP),
    Case("vapi: nesting", "vapi", nested, DEPTH, 413, "100 levels"),

    Case("switches: size", "switches", b'{"check":"chk_1"}'.ljust, switching.MAX_BODY_BYTES, 413, "10,000 bytes"),
    Case("switches: nesting", "switches", lambda n: b'{"a":%s}' % nested(n), 4_900, 400, "cannot be read"),

    Case("gateway: size", "gateway", (CHAT % b"0").ljust, requests.MAX_BODY_BYTES, 413, "64 MiB", SERVED),
    Case("gateway: size in chunks", "gateway", lambda n: in_chunks((CHAT % b"0").ljust(n)),
         requests.MAX_BODY_BYTES, 413, "64 MiB"),
    Case("gateway: bomb", "gateway", bomb, BOMB_MIB, 413, "64 MiB once decompressed", headers=GZIP),
    Case("gateway: nesting", "gateway", lambda n: CHAT % nested(n), 100_000, 413, "nested too deeply"),
    Case("gateway: values", "gateway", lambda n: CHAT % repeated(b"0", n - 5), VALUES, 413, "2,000,000 values"),
    Case("gateway: short strings", "gateway", lambda n: CHAT % repeated(b'","', n), BODY // 2 - 99,
         413, "2,000,000 values"),

    Case("upstream: size", "upstream", bytes, calls.MAX_ANSWER_BYTES, 502, "more than 64 MiB"),
    Case("upstream: bomb", "upstream", bomb, BOMB_MIB, 502, "more than 64 MiB", headers=GZIP),
    Case("upstream: bomb in a stream", "upstream", bomb, BOMB_MIB, 502, "larger than 64 MiB", headers=EVENTS | GZIP),
]

# Each is compressed, which every reader takes. A way is not needed.
FILES = [
    Case("file: line's size", "", lambda n: b"%s\n%s\n" % (conversation(), conversation().ljust(n - 1)), BODY,
         0, "larger than 32 MiB", ""),
    Case("file: line's values", "",
         lambda n: b'%s\n{"messages":[{"role":"user","content":"Hi"}],"a":%s}'
         % (conversation(), repeated(b"0", n - 5)),
         VALUES, 0, "2,000,000 values", ""),
    Case("file: nesting", "", lambda n: CHAT % nested(n - 1), DEPTH, 0, "100 levels", ""),
    Case("file: document's size", "", lambda n: (b"[\n" + b"0".ljust(1023) + b"\n").ljust(n), files.MAX_DOCUMENT_BYTES,
         0, "larger than 256 MiB"),
    Case("file: document's values", "", lambda n: repeated(b"{}", n), 8 * VALUES, 0, "16,000,000 values"),
    Case("file: record's size", "", lambda n: conversation("a" * n), validation.MAX_ITEM_BYTES, 0, "larger than 8 MiB"),
    Case("file: record's messages", "", lambda n: conversation(turns=n), validation.MAX_TURNS, 0, "5,000 messages", ""),
]
# fmt: on


def write_file(folder, case, size):
    path = folder / f"{FILES.index(case)}-{size}.json.gz"
    path.write_bytes(packed(case.make(size)))
    return path
