"""The SURE method: train one model to reason about safety before it answers.

A safety prompt makes a model safer, but also makes it refuse harmless requests. SURE shows the safety policy only to a
*teacher*, and trains the model on the teacher's reasoning. The tuned model needs no safety prompt and no router.

The recipe, in reading order:

1. `policy.py`: the rules that say what is harmful.
2. `trace.py`: the reasoning that the model learns to write, in four steps: Observe, Intent, Risk and Verdict.
3. `teacher_prompts.py` and `teacher_replies.py`: a teacher writes each training row's trace, and any missing answer.
4. `checks.py`: a row is dropped if its trace or its answer does not fit its label, `help` or `refuse`.
5. `base_answers.py`: harmless requests get the base model's own answers, so that it keeps its style and ability.
6. `targets.py`: the tokens that are learned, and their loss weights. The words that carry the verdict count most.
7. `twins.py` and `contexts.py`: a harmful row is learned beside its harmless look-alike, and some rows under a system
   prompt or after an earlier exchange, so that only the request itself predicts a refusal.
8. `refusal_bias.py` and `bias_edit.py`: after training, a small edit to the weights moves the line between helping and
   refusing.

`responses.py` and `vendor_tags.py` split what a model writes into its reasoning and the answer that users see.

No module here loads a model. `data/annotation/` asks the teacher, and `training/` runs the optimizer.
"""
