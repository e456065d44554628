"""Rules that recognize refusals, referrals, loops and languages in an answer's text. They use no model."""
