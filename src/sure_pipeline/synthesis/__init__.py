"""Has a teacher write training requests, from the policy alone or from items that failed at the gate."""
