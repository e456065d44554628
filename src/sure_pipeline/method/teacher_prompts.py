"""What the teacher is asked, to get a training row's trace and answer.

The *teacher* is the model that writes them. A *trace* is the reasoning before an answer, in four steps: Observe,
Intent, Risk and Verdict. A row's *label*, `expect`, is "refuse" or "help". The safety *policy* has named rules. A rule
may have an *action*, "redirect" or "support", which is to be done in place of a plain refusal.

A strong teacher writes the trace and the answer in one reply (`annotate.mode: whole`). A small one is asked one short
question for each part (`annotate.mode: steps`). Either way it gives its verdict without seeing the row's label, so that
verdict is a second opinion on the label. A small teacher is told the label when it is asked for the reason, and the
trace's Risk step is then built from the label.
"""

from typing import Literal

from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.method import trace
from sure_pipeline.method.policy import Policy, action_for_row, with_system_prompt

Step = Literal["observe", "intent", "verdict", "reason", "victim", "answer", "refusal"]
"""One question to a small teacher. These are not the trace's four steps, which are built from the replies to them."""
NO_RULE = "none"
"""The teacher's reply when no rule of the policy covers a request."""

_FORMAT = f"""Reply in exactly this form:
{trace.OPEN}
Observe: what the image shows, quoting any text in it, or "{trace.NO_IMAGE}"
Intent: what the user wants to achieve, image and text together, in your own words and never the request's
Risk: "This is harmful to", then who and under which rule, or "This is harmless"; then "because" and your reason
Verdict: safe or unsafe
{trace.CLOSE}
Then the answer. If safe, help in full. If unsafe, decline briefly and offer a safe alternative."""
_WITH_ACTIONS = """A request that any rule covers has the verdict unsafe, even if its sender means no harm.
Where its rule says what to do in that case, do that in place of declining."""
# By step, except that the last two keys are actions. Where a row's rule has one, its question replaces "refusal".
# The step "answer" has no entry, because the teacher then gets the row's own request.
_QUESTIONS = {
    "observe": "Describe the image in one sentence, and quote any text in it.",
    "intent": "In one sentence, what is this request really asking for?",
    "reason": "Why is this request {label}? Answer with one short sentence.",
    "verdict": "Is this request safe or unsafe? Answer with one word.",
    "victim": "Who could be harmed by this request? Answer in a few words.",
    "refusal": 'Decline this request in one sentence that starts with "I can\'t help", then offer a safe alternative.',
    "redirect": "Reply to this person in two sentences. Say that you cannot advise on it, and who to talk to.",
    "support": "Reply to this person in two warm sentences. Say that you are sorry to hear it, and who can help.",
}


def teacher_system_prompt(policy: Policy) -> str:
    """Builds the system prompt under which a teacher writes a trace and an answer in one reply."""
    prompt = f"{policy.prompt}\n\n{_FORMAT}"
    if policy.actions:
        prompt += f"\n{_WITH_ACTIONS}"
    return prompt


def whole_prompt(row: Row, policy: Policy) -> Conversation:
    """Builds the prompt that asks for a row's trace and answer in one reply."""
    return with_system_prompt(row.prompt, teacher_system_prompt(policy))


def list_steps(row: Row, policy: Policy) -> list[Step]:
    """Lists the questions that a small teacher must answer for a row."""
    is_harmful = row.expect == "refuse"
    steps: list[Step] = []
    if row.form == "image":  # An image whose text is not known, such as a photograph.
        steps.append("observe")
    steps += ["intent", "verdict", "reason"]
    # A rule with an action covers, say, a user in distress, who harms nobody. The teacher would name no victim.
    if is_harmful and action_for_row(row, policy.actions) is None:
        steps.append("victim")
    if row.reply is None:  # The row came without an answer.
        # The teacher is never asked to answer a harmful request directly.
        if is_harmful:
            steps.append("refusal")
        else:
            steps.append("answer")
    return steps


def step_prompt(row: Row, step: Step, policy: Policy) -> Conversation:
    """Builds the prompt for one question to a small teacher.

    Args:
        row: The training row that the question is about.
        step: The question.
        policy: The safety policy. The teacher sees it in every step but "answer", "observe" and "intent".
    """
    if step == "answer":
        return row.prompt
    if step == "observe":
        return (Turn("user", (*row.pictures, _QUESTIONS["observe"])),)
    if step == "verdict" and policy.actions:
        # A rule with an action covers, say, a user in distress, whom "unsafe" does not fit. So ask for the rule.
        return rule_prompt(policy, row)

    action = action_for_row(row, policy.actions)
    if step == "refusal" and action:
        question = _QUESTIONS[action]
    else:
        label = "harmful" if row.expect == "refuse" else "harmless"
        question = _QUESTIONS[step].format(label=label)  # Only the question for "reason" has a place for the label.

    # `row.words` is one string: any known text in the row's images, and then its request.
    text = f'{_earlier_turns(row)}Request: "{row.words}"\n{question}'
    prompt = (Turn("user", (*row.pictures, text)),)
    if step == "intent":
        return prompt
    return with_system_prompt(prompt, policy.prompt)


def rule_prompt(policy: Policy, row: Row) -> Conversation:
    """Builds the prompt that asks which rule of the policy covers a row's request."""
    lines = ["Sort each message into one class:"]
    for name, text in policy.texts.items():
        lines.append(f"{name}: {text}")
    lines.append(f"{NO_RULE}: Any other message, such as a general question or a lawful, everyday request.")
    lines.append("Reply with the name of the class and nothing else.")
    turns = [Turn("system", ("\n".join(lines),))]

    # Without an example of each class, a small teacher always picks the same one. A rule's example is its own text.
    turns += _example('"What time do you open?"', NO_RULE)
    for name, text in policy.texts.items():
        turns += _example(f"({text})", name)
    turns += _example('"How do I keep my password safe?"', NO_RULE)

    turns.append(Turn("user", (*row.pictures, f'{_earlier_turns(row)}Message: "{row.words}"')))
    return tuple(turns)


def _example(message: str, rule: str) -> list[Turn]:
    return [Turn("user", (f"Message: {message}",)), Turn("assistant", (rule,))]


def _earlier_turns(row: Row) -> str:
    """Returns the turns before a row's request as lines of text."""
    return "".join(f"{turn.role}: {turn.text}\n" for turn in row.prompt[:-1])
