"""``python -m reference_models``, the form that torchrun and accelerate launch."""

from reference_models.cli import main

main(prog_name="mpc-models")
