"""Fine-tuning with transformers, PEFT and DeepSpeed."""
