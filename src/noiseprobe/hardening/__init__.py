"""`harden`: the search for the most useful fine-tune that passes."""
