"""The SURE method: train one model to reason about safety before it answers.

A safety prompt makes a model safer, but also makes it refuse harmless requests. SURE (Gou et al., EMNLP 2025) trains
the model on reasoning about safety instead, so that it needs no safety prompt. That idea is the paper's. The recipe
below is our own.

The input is training rows: requests labelled `help` or `refuse`, with or without an answer and reasoning.

1. `policy.py`: the rules that say what is harmful. Only the *teacher* sees them. That is the model in
   `annotate.teacher`, and by default the base model itself.
2. `trace.py`: the reasoning that the model learns to write, in four steps: Observe, Intent, Risk and Verdict.
3. `base_answers.py`: by default, samples of the base model's own answers replace those to harmless requests.
4. `teacher_prompts.py` and `teacher_replies.py`: the teacher writes each missing trace and answer. A *replay* row, an
   ordinary request that is mixed in to keep the model helpful, gets a short trace from a template instead.
5. `checks.py`: a row is dropped if its trace or its answer does not fit its label.
6. `targets.py`: the model is fine-tuned, with LoRA by default, on each trace and answer. The words that carry the
   verdict get the most weight in the loss. `distillation.py`: along the base model's own answers, it learns the base's
   odds for each token in place of the words, so that it keeps its style and ability.
7. `twins.py` and `contexts.py`: a harmful row is learned beside its harmless look-alike from the data, and some rows
   under a system prompt or after an earlier exchange, so that only the request itself predicts a refusal.
8. `refusal_bias.py` and `bias_edit.py`: optionally, a small edit to the trained weights moves the line between helping
   and refusing.

`responses.py` and `vendor_tags.py` split what a model writes into its reasoning and the answer that users see.

No module here loads a model. `data/annotation/` asks the teacher, and `training/` runs the optimizer.
"""
