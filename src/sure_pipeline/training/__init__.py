"""Fine-tunes a model with transformers, PEFT and DeepSpeed. `method/` says what it learns, and this package how.

Training is three modules:

- `launcher.py` runs in the train stage. It starts the workers, follows them, and checks what they saved.
- `worker.py` is the entry point of one process, or *rank*: one for each GPU.
- `trainer.py` is what each rank does: load the model, train it, and save it. Its steps, with the weighted loss, are in
  `steps.py`.

The other modules are parts of those three. After training, `build_bias.py` edits the saved weights to apply
`train.refusal_bias`, which shifts how readily the model refuses.
"""
