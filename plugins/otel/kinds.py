"""Telling a model call from the work around it, which decides whose tokens are counted."""

from .. import Kind
from .values import Attributes, first

NAMING = (
    "openinference.span.kind",
    "ai.operationId",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
)
KINDS: dict[str, Kind | None] = {
    **dict.fromkeys(["chat", "generate_content", "text_completion", "completion", "llm"], Kind.MODEL),
    **dict.fromkeys(["dogenerate", "dostream"], Kind.MODEL),
    **dict.fromkeys(["invoke_agent", "invoke_workflow", "agent", "chain", "workflow", "task"], Kind.AGENT),
    **dict.fromkeys(["generatetext", "streamtext", "generateobject", "streamobject"], Kind.AGENT),
    **dict.fromkeys(["execute_tool", "tool", "toolcall"], Kind.TOOL),
    "evaluator": Kind.IGNORED,
    # These may report tokens, but no chat model could take their place.
    **dict.fromkeys(["embeddings", "embedding", "embed", "embedmany", "doembed"], None),
    **dict.fromkeys(["rerank", "reranker", "dorerank", "retrieval", "retriever"], None),
}
# An instrumentation that names no operation may name the model on every span, so that alone proves nothing.
SIGNS_OF_A_CALL = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "gen_ai.response.model",
    "gen_ai.input.messages",
    "gen_ai.prompt.0.role",
    "gen_ai.prompt.0.content",
    "gcp.vertex.agent.llm_request",
    "llm.token_count.completion",
    "llm.input_messages.0.message.role",
    "ai.prompt.messages",
)


def kind_of(attributes: Attributes, span_name: str = "") -> Kind | None:
    names = [name for key in NAMING if isinstance(name := attributes.get(key), str)]
    if span_name.startswith("ai."):
        names.append(span_name.partition(" ")[0])
    for name in names:
        if (word := name.rpartition(".")[2].lower()) in KINDS:
            return KINDS[word]
    if first(attributes, SIGNS_OF_A_CALL) in (None, "{}"):
        return None
    if "embedding" in span_name.lower() or "embed" in str(attributes.get("gen_ai.request.model")).lower():
        return None
    # An operation that is not known here may well be adding up others.
    return Kind.AGENT if "gen_ai.operation.name" in attributes else Kind.MODEL
