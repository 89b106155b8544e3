"""Real trainings of a tiny model with random weights. They need the `lora` extra."""

import json
from pathlib import Path

import pytest

from duet_machines.plugins import TrainerFailed
from duet_machines.plugins.trainers.lora.rendering import IGNORED, choose_template, sequences_of
from support.product import eventually, up
from support.provider import calls
from support.shop import talk
from support.traffic import Traffic
from support.training import build, ended, errands, read, start

pytest.importorskip("trl", reason="the lora extra is not installed")
tokenizers, transformers = pytest.importorskip("tokenizers"), pytest.importorskip("transformers")

WITHOUT_TOOLS = """{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def new_tokenizer(eos="<|im_end|>"):
    made = tokenizers.ByteLevelBPETokenizer()
    made.train_from_iterator([json.dumps(errands(2))], vocab_size=400, special_tokens=["<|im_start|>", eos])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(made.to_str()),
        eos_token=eos,
        chat_template=WITHOUT_TOOLS,
    )


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("base"), new_tokenizer()
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=1000, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def duet(tmp_path_factory, base):
    with up(tmp_path_factory.mktemp("duet"), DUET_LEASE_SECONDS="3", OMP_NUM_THREADS="1") as running:
        running.operator.mutate("setTrainer", name="lora", baseModels=[base, f"{base}/missing"])
        yield running


def learned(tokenizer, *messages):
    return [
        tokenizer.decode([label for label in each["labels"] if label != IGNORED])
        for each in sequences_of(tokenizer, {"messages": list(messages)})
    ]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def test_the_loss_is_on_the_agents_answers_and_calls_alone():
    tokenizer = new_tokenizer()
    assert (choose_template(tokenizer, has_tools=False), choose_template(tokenizer, has_tools=True)) == (
        False,
        True,
    )
    assert learned(
        tokenizer,
        *(
            said("system", "Prompt"),
            said("user", "One"),
            said("assistant", "Skipped", weight=0),
            said("user", "Two"),
        ),
        {"role": "assistant", **calls(("refund", {"id": "é"}))},
        *(said("tool", "Result"), said("assistant", "Done ✓")),
    ) == ['<tool_call>{"name": "refund", "arguments": {"id":"é"}}</tool_call><|im_end|>Done ✓<|im_end|>']


def test_a_template_that_rewrites_earlier_answers_gives_each_a_sequence_of_its_own():
    tokenizer = new_tokenizer()
    tokenizer.chat_template = WITHOUT_TOOLS.replace(
        "{{ m.content }}", "{{ '<think/>' if loop.last and m.role == 'assistant' }}{{ m.content }}"
    )
    talked = (said("user", "1"), said("assistant", "A"), said("user", "2"), said("assistant", "B"))
    assert learned(tokenizer, *talked) == ["<think/>B<|im_end|>", "<think/>A<|im_end|>"]


def test_tools_are_never_dropped_quietly():
    with pytest.raises(TrainerFailed, match="no place for tools"):
        choose_template(new_tokenizer(eos="</s>"), has_tools=True)


def test_what_cannot_be_trained_is_reported_before_the_first_step(team, base):
    (traffic := Traffic(team)).send(talk("long", "word " * 2000), *errands(20))
    dataset = build(traffic, validationPercent=0)
    too_long, missing = (
        ended(team, start(team, dataset, baseModel=each), 300) for each in (base, f"{base}/missing")
    )
    assert "1 example is over 1,000 tokens" in too_long["error"]
    assert "could not be loaded" in missing["error"]
    assert too_long["losses"] == missing["losses"] == []
    skipping = ended(team, start(team, dataset, baseModel=base, skipLong=True, epochs=1), 300)
    assert (skipping["status"], skipping["notes"][0]) == (
        "finished",
        "1 example is over 1,000 tokens, and took no part.",
    )


def test_a_training_goes_on_from_its_checkpoint_and_leaves_a_merged_model(duet, team, base):
    (traffic := Traffic(team)).send(*errands(600))
    uid = start(team, build(traffic), baseModel=base, epochs=12, learningRate=0.003)
    folder = duet.folder / "trainings" / uid
    eventually((folder / "scratch" / "saved.json").exists, 400, pause=0.5)
    duet.kill("jobs.worker")
    assert read(team, uid)["status"] == "running"

    found = ended(team, uid, 900)
    assert (found["status"], found["progress"]["done"]) == ("finished", found["progress"]["planned"])
    assert found["notes"][-1].startswith("It was interrupted, and went on from step")
    assert not found["notes"][-1].endswith(" 0.")
    validation = [each for each in found["losses"] if each["validation"]]
    # It is also measured where the training went on from.
    steps, planned = [each["step"] for each in validation], found["progress"]["planned"]
    assert set(range(0, planned + 1, planned // 12)) <= set(steps)
    assert steps == sorted(set(steps))
    assert validation[-1]["validation"] < validation[0]["validation"] - 0.5

    merged, untrained = map(transformers.AutoModelForCausalLM.from_pretrained, (found["model"], base))
    assert merged.state_dict().keys() == untrained.state_dict().keys()
    assert not merged.model.layers[0].mlp.up_proj.weight.equal(untrained.model.layers[0].mlp.up_proj.weight)
    assert "<tool_call>" in transformers.AutoTokenizer.from_pretrained(found["model"]).chat_template
    assert "<tool_call>" in Path(found["model"], "Modelfile").read_text()
    eventually(lambda: not (folder / "scratch").exists() and not list(folder.glob("*.jsonl")))
