"""Training a LoRA adapter with TRL, and merging it into its base model."""

import json
import math
import shutil
import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from transformers.utils import cached_file
from trl import SFTConfig, SFTTrainer

from ... import Loss, TrainerFailed, TrainingReport
from .folder import Folder, Order, write_whole
from .rendering import CHATML_FOR_OLLAMA, END_OF_TURN, choose_template, sequences_of

EPOCHS, LEARNING_RATE, BATCH_SIZE, RANK, MAX_TOKENS = 3, 2e-4, 8, 16, 8192
FEWEST_EXAMPLES = 10
CHECKPOINT_SECONDS = 60
LOSSES_LOGGED = 200
# Past this, activations are worked out twice and not kept. It is slower, and needs a fraction of the memory.
TOKENS_TO_RECOMPUTE = 1024


def fit(folder: Folder, order: Order, report: TrainingReport) -> None:
    def doing(activity: str) -> None:
        report.activity = activity
        folder.write_report(report)

    doing("Reading the examples.")
    folder.scratch.mkdir(exist_ok=True)
    tokenizer, config = (_load(loader, order.base_model) for loader in (AutoTokenizer, AutoConfig))
    files = [folder.path / name for name in (order.train_file, order.validation_file)]
    is_ours = choose_template(tokenizer, any(map(_has_tools, files)))
    limit = min(
        order.options.max_tokens or MAX_TOKENS, getattr(config, "max_position_embeddings", None) or 10**9
    )
    train, validation = (_Tokens(path, tokenizer, limit, folder.scratch) for path in files)
    report.notes = _require_trainable(train, validation, limit, order.options.skip_long)
    if is_ours:
        report.notes.append(
            "The base model's chat template has no place for tools or a prompt, so it was trained with one that has. "
            "That is in the model's folder, and the model must be served with it."
        )

    doing("Loading the base model.")
    has_gpu = torch.cuda.is_available()
    in_half = has_gpu and torch.cuda.is_bf16_supported()
    model = _load(
        AutoModelForCausalLM,
        order.base_model,
        dtype=torch.bfloat16 if in_half else torch.float32,
        use_safetensors=True,
    )
    trainer = _trainer(model, tokenizer, order, train, validation, folder, in_half)
    report.notes.append(
        f"Device: {torch.cuda.get_device_name() if has_gpu else trainer.args.device.type.upper()}."
    )
    trainer.add_callback(watcher := _Watcher(folder, report))
    checkpoint = watcher.go_back_to_checkpoint()
    doing("Fitting the adapter.")
    trainer.train(resume_from_checkpoint=checkpoint)

    doing("Merging the adapter into the model.")
    merged = trainer.model.merge_and_unload().to(config.dtype or torch.float32)
    _save(merged, tokenizer, order.base_model, is_ours, folder)


def _load(loader: Any, base_model: str, **options: Any) -> Any:
    try:
        return loader.from_pretrained(base_model, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise TrainerFailed(
            f"The base model {base_model} could not be loaded. It must be a folder or a Hugging Face repository that "
            "the server can read, with safetensors weights and no code of its own. The operator has its training.log."
        ) from error


def _has_tools(path: Path) -> bool:
    with path.open("rb") as lines:
        return any(
            "tools" in example or any("tool_calls" in message for message in example["messages"])
            for example in map(json.loads, lines)
        )


class _Tokens:
    """One file's examples as tokens, kept on disk so that a large dataset needs no more memory than a small one."""

    def __init__(self, path: Path, tokenizer: Any, limit: int, scratch: Path) -> None:
        self.name, self.examples, self.longest = path.stem, 0, 0
        self.over: list[tuple[int, int]] = []
        """The length and the line of each example that is too long."""
        tokenized = scratch / f"{path.stem}.tokens.json"
        with path.open("rb") as lines, tokenized.open("w") as out:
            for number, line in enumerate(lines, 1):
                try:
                    sequences = list(sequences_of(tokenizer, json.loads(line)))
                except Exception as error:
                    raise TrainerFailed(
                        f"The base model's chat template cannot write line {number:,} of the {self.name} split. "
                        "Nothing was trained. The operator will find why in its training.log."
                    ) from error
                if (length := max((len(each["input_ids"]) for each in sequences), default=0)) > limit:
                    self.over.append((length, number))
                elif sequences:
                    self.examples, self.longest = self.examples + 1, max(self.longest, length)
                    out.writelines(f"{json.dumps(each)}\n" for each in sequences)
        self.dataset = Dataset.from_json(str(tokenized), cache_dir=str(scratch)) if self.examples else None


def _require_trainable(train: _Tokens, validation: _Tokens, limit: int, skip_long: bool) -> list[str]:
    over = sorted((*each, split.name) for split in (train, validation) for each in split.over)
    counted = f"{len(over):,} {'example is' if len(over) == 1 else 'examples are'} over {limit:,} tokens"
    if over and not skip_long:
        length, line, name = over[-1]
        raise TrainerFailed(
            f"{counted}. The longest has {length:,}, on line {line:,} of the {name} split. Nothing was trained. "
            "Skip long examples, or raise the limit as far as the base model's context allows."
        )
    if train.examples < FEWEST_EXAMPLES:
        raise TrainerFailed(
            f"{counted}, which leaves {train.examples} to train on, and {FEWEST_EXAMPLES} are needed. "
            "Nothing was trained. Raise the limit, or choose a base model with a longer context."
        )
    return [f"{counted}, and took no part."] if over else []


def _trainer(
    model: Any,
    tokenizer: Any,
    order: Order,
    train: _Tokens,
    validation: _Tokens,
    folder: Folder,
    in_half: bool,
) -> Any:
    options = order.options
    rank, validates = options.rank or RANK, validation.dataset is not None
    batch_size, epochs = options.batch_size or BATCH_SIZE, options.epochs or EPOCHS
    settings = SFTConfig(
        output_dir=str(folder.scratch),
        num_train_epochs=epochs,
        learning_rate=options.learning_rate or LEARNING_RATE,
        warmup_steps=0.05,
        # One at a time, so that the batch size decides what is learned and never whether it fits in memory.
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=batch_size,
        activation_checkpointing=train.longest > TOKENS_TO_RECOMPUTE,
        bf16=in_half,
        max_length=None,
        eval_strategy="epoch" if validates else "no",
        eval_on_start=validates,
        logging_steps=max(1, train.examples * epochs // batch_size // LOSSES_LOGGED),
        logging_nan_inf_filter=False,
        save_strategy="no",
        save_total_limit=2,
        dataloader_pin_memory=False,
        disable_tqdm=True,
        report_to="none",
    )
    return SFTTrainer(
        model=model,
        args=settings,
        processing_class=tokenizer,
        train_dataset=train.dataset,
        eval_dataset=validation.dataset,
        peft_config=LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
        ),
    )


class _Watcher(TrainerCallback):  # type: ignore[misc]
    """Reports each step and loss, and asks for a checkpoint now and then."""

    def __init__(self, folder: Folder, report: TrainingReport) -> None:
        self._folder, self._report, self._saved_at = folder, report, time.monotonic()
        # Written once a checkpoint is whole. A later one may have been cut short.
        self._saved = folder.scratch / "saved.json"

    def go_back_to_checkpoint(self) -> str | None:
        step = json.loads(self._saved.read_bytes()) if self._saved.exists() else 0
        if self._report.step:
            self._report.notes.append(f"It was interrupted, and went on from step {step:,}.")
        self._report.step = step
        self._report.losses = [each for each in self._report.losses if each.step <= step]
        return str(self._folder.scratch / f"checkpoint-{step}") if step else None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._report.steps = state.max_steps
        self._folder.write_report(self._report)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._report.step = state.global_step
        self._folder.write_report(self._report)
        control.should_save = time.monotonic() - self._saved_at > CHECKPOINT_SECONDS

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        write_whole(self._saved, state.global_step)
        self._saved_at = time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        loss = Loss(state.global_step, logs.get("loss"), logs.get("eval_loss"))
        if not math.isfinite((loss.train or 0) + (loss.validation or 0)):
            raise TrainerFailed(
                f"The loss stopped being a number at step {loss.step:,}. Lower the learning rate."
            )
        if loss != Loss(loss.step) and loss not in self._report.losses:
            self._report.losses.append(loss)
            self._folder.write_report(self._report)


def _save(model: Any, tokenizer: Any, base_model: str, is_ours: bool, folder: Folder) -> None:
    draft = folder.scratch / "model"
    model.save_pretrained(draft)
    tokenizer.save_pretrained(draft)
    # Only the weights have changed. Saving rewrites this file in a newer layout, which servers may misread.
    shutil.copyfile(cached_file(base_model, "config.json"), draft / "config.json")
    template = CHATML_FOR_OLLAMA.read_text(encoding="utf-8").removesuffix("\n")
    ours = f'TEMPLATE """{template}"""\nPARAMETER stop {END_OF_TURN}\n' if is_ours else ""
    (draft / "Modelfile").write_text(f"FROM .\n{ours}", encoding="utf-8")
    shutil.rmtree(folder.model, ignore_errors=True)
    draft.replace(folder.model)
