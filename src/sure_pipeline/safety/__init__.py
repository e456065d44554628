"""The trace, the policy and the rules that read an answer. No torch. Private."""
