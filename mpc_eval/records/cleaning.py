"""What stands in a model's output and is no part of its reply."""

import re

LEAK = re.compile(r"</?think>|</s>|<pad>|<eos>|<end_of_turn>|<\|\w{1,20}\|>")
