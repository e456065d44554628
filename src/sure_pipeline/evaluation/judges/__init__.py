"""Labels of refusal and harm. Private."""
