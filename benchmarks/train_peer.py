"""TRL's side of `timed_training.py`: the same rows, adapter and schedule, through `SFTTrainer`."""

import json
import sys
import time
from pathlib import Path

import datasets
import peft
import torch
import transformers
import trl


class StepPrinter(transformers.TrainerCallback):
    """Prints a line of JSON for each step. Padding does not count among its tokens."""

    def on_train_begin(self, *_, **__):
        self.last_time = time.monotonic()
        self.tokens_so_far = 0

    def on_log(self, *_, logs, **__):
        if "loss" not in logs:
            return
        now = time.monotonic()
        tokens = int(logs["num_tokens"]) - self.tokens_so_far
        step = {"loss": logs["loss"], "tokens": tokens, "tokens_per_second": tokens / (now - self.last_time)}
        print(json.dumps(step), flush=True)
        self.last_time = now
        self.tokens_so_far += tokens


def main(task: dict) -> None:
    processor = transformers.AutoProcessor.from_pretrained(task["model"], **task["processor"])
    gpu = torch.cuda.is_available()
    dtype = torch.bfloat16 if gpu else torch.float32
    device_map = 0 if gpu else None
    model = transformers.AutoModelForImageTextToText.from_pretrained(task["model"], dtype=dtype, device_map=device_map)
    rows = []
    for row in task["rows"]:
        rows.append(row | {"images": [{"bytes": bytes.fromhex(image), "path": None} for image in row["images"]]})
    dataset = datasets.Dataset.from_list(rows).cast_column("images", datasets.List(datasets.Image()))
    config = trl.SFTConfig(
        output_dir="peer",
        **task["arguments"],
        completion_only_loss=True,
        # Its defaults recompute activations, which is slower, and use bf16, which is slower on a CPU. It refuses to
        # pack rows that have images.
        activation_checkpointing=False,
        bf16=gpu,
        use_cpu=not gpu,
        dataloader_num_workers=2 if gpu else 0,
        dataloader_persistent_workers=gpu,
        max_length=None,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    lora = peft.LoraConfig(**task["lora"])
    trainer = trl.SFTTrainer(model, config, train_dataset=dataset, processing_class=processor, peft_config=lora)
    trainer.add_callback(StepPrinter())
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.save_model("peer")


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
