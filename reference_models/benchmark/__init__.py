"""The benchmark: tasks, the models that take them, run folders and the leaderboard."""
