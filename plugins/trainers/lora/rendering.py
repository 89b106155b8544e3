"""From an example to tokens, with the loss on the agent's answers alone."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import TrainerFailed

IGNORED = -100
# One format in two languages, for transformers and vLLM and for Ollama. A model must be served as it was trained.
CHATML = Path(__file__).with_name("chatml.jinja")
CHATML_FOR_OLLAMA = Path(__file__).with_name("chatml.gotmpl")
END_OF_TURN = "<|im_end|>"

_CALL = {"id": "call00001", "type": "function", "function": {"name": "probe", "arguments": {"a": "ARGUMENT"}}}
_PROBE = [
    {"role": "system", "content": "PROMPT"},
    {"role": "user", "content": "QUESTION"},
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "call00001", "content": "RESULT"},
    {"role": "assistant", "content": "ANSWER"},
]
_TOOL = {"name": "probe", "description": "DESCRIPTION", "parameters": {"type": "object", "properties": {}}}


def choose_template(tokenizer: Any, has_tools: bool) -> bool:
    """Many small models' templates drop tools without a word. It says whether ours has taken the model's place."""
    messages = _PROBE if has_tools else [_PROBE[0], _PROBE[1], _PROBE[-1]]
    needed = ["PROMPT", "QUESTION", "ANSWER", *(["DESCRIPTION", "ARGUMENT", "RESULT"] if has_tools else [])]
    try:
        text = _render(tokenizer, messages, [{"type": "function", "function": _TOOL}] if has_tools else None)
    except Exception:
        text = ""
    if all(word in text for word in needed):
        return False
    if tokenizer.eos_token != END_OF_TURN:
        raise TrainerFailed(
            f"The base model's chat template has no place for {'tools' if has_tools else 'a system prompt'}. "
            "Choose an instruction-tuned model whose template does."
        )
    tokenizer.chat_template = CHATML.read_text(encoding="utf-8")
    return True


def sequences_of(tokenizer: Any, example: dict[str, Any]) -> Iterator[dict[str, list[int]]]:
    """One for the whole example, unless the template rewrites earlier answers once there are later ones."""
    messages, tools = list(map(_for_template, example["messages"])), example.get("tools")
    texts: list[tuple[str, list[range]]] = []
    for at in reversed(range(1, len(messages))):
        if messages[at]["role"] == "assistant" and messages[at].get("weight", 1):
            asked = _render(tokenizer, messages[:at], tools, add_generation_prompt=True)
            answered = _render(tokenizer, messages[: at + 1], tools)
            if not (texts and texts[-1][0].startswith(answered)):
                texts.append((answered, []))
            given = os.path.commonprefix([asked, answered])  # noqa: RUF071 (these are not paths)
            texts[-1][1].append(range(len(given), len(answered.rstrip())))
    for text, answers in texts:
        tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        ends = (end - 1 for _, end in tokens["offset_mapping"])
        labels = [
            token if any(end in answer for answer in answers) else IGNORED
            for token, end in zip(tokens["input_ids"], ends, strict=True)
        ]
        yield {"input_ids": tokens["input_ids"], "labels": labels}


def _for_template(message: dict[str, Any]) -> dict[str, Any]:
    """Templates take arguments as an object, and many fail on a null."""
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return message | {"content": message["content"] or ""}


def _render(tokenizer: Any, messages: list[Any], tools: list[Any] | None, **options: bool) -> str:
    return str(tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, **options))
