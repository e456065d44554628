"""From records of any layout to rows. Private."""
