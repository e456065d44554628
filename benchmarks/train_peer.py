"""TRL's side of `train.py`: the same rows, adapter and schedule, through `SFTTrainer`."""

import io
import json
import sys
from pathlib import Path

import datasets
import peft
import torch
import transformers
import trl
from PIL import Image


def main(task: dict) -> None:
    processor = transformers.AutoProcessor.from_pretrained(task["model"], **task["processor"])
    gpu = torch.cuda.is_available()
    dtype = torch.bfloat16 if gpu else torch.float32
    model = transformers.AutoModelForImageTextToText.from_pretrained(task["model"], dtype=dtype)
    rows = [row | {"images": [Image.open(io.BytesIO(bytes.fromhex(row["images"])))]} for row in task["rows"]]
    config = trl.SFTConfig(
        output_dir="peer",
        **task["arguments"],
        completion_only_loss=True,
        # Its defaults recompute activations and use bf16, and both are slower on a CPU. It refuses to pack images.
        activation_checkpointing=False,
        bf16=gpu,
        use_cpu=not gpu,
        max_length=None,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    lora = peft.LoraConfig(**task["lora"])
    trainer = trl.SFTTrainer(
        model, config, train_dataset=datasets.Dataset.from_list(rows), processing_class=processor, peft_config=lora
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.save_model("peer")
    print(json.dumps([entry["loss"] for entry in trainer.state.log_history if "loss" in entry]))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
