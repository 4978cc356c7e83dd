"""LoRA training of the planner on a causal model, beside TRL's SFTTrainer with the same settings.

Both sides get the same base model, adapter settings, token ids, batch size and precision, and compute a loss only
on the target. The first update of each side is not timed.

    python -m benchmarks.speed.decoder molweni.jsonl --updates 3
"""

import copy
import tempfile
from itertools import islice
from pathlib import Path

import click
import datasets
import torch
import transformers
import trl

from benchmarks.speed.trainer_clock import Clock, now
from mpc_eval.lm import hub, loading
from reference_models import batching, hardware, registry
from reference_models.corpora.storage import read_corpus
from reference_models.discourse.adapter import lora_config
from reference_models.recipe import load_recipe
from reference_models.stepping import Stepper


def our_updates(planner, system, examples) -> tuple[list[float], float]:
    """The time at the end of each update, and the first update's loss."""
    stepper, ticks, losses = Stepper(hardware.start(), planner, system.training, seed=0), [], []
    for number, indices in enumerate(batching.chunks(range(len(examples)), system.training.batch_size)):
        losses.append(
            stepper.update([examples[index] for index in indices], number, system.training.learning_rate)
        )
        ticks.append(now())
    return ticks, losses[0]["loss"]


def trl_updates(planner, system, examples) -> tuple[list[float], float]:
    training, clock = system.training, Clock()
    rows = [
        {
            "input_ids": each.source + each.target,
            "completion_mask": [0] * len(each.source) + [1] * len(each.target),
        }
        for each in examples
    ]
    network = loading.read_model(hub.resolve(system.model.pretrained), "AutoModelForCausalLM")
    with tempfile.TemporaryDirectory() as folder:
        arguments = trl.SFTConfig(
            folder,
            per_device_train_batch_size=training.batch_size // training.accumulation,
            gradient_accumulation_steps=training.accumulation,
            learning_rate=training.learning_rate,
            num_train_epochs=1,
            completion_only_loss=True,
            activation_checkpointing=False,
            train_sampling_strategy="sequential",
            bf16=training.precision != "fp32" and hardware.has_bf16(hardware.start().device),
            use_cpu=not torch.cuda.is_available(),
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_steps=1,
            disable_tqdm=True,
        )
        trainer = trl.SFTTrainer(
            network,
            arguments,
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=copy.deepcopy(planner.adapted.tokenizer),
            peft_config=lora_config(system.model, network),
            callbacks=[clock],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return clock.ticks, trainer.state.log_history[0]["loss"]


@click.command(help=__doc__)
@click.argument("corpus_path", type=click.Path(exists=True, path_type=Path))
@click.option("--recipe", default="decoder-cpu", show_default=True, help="Its first system is timed.")
@click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting of the recipe."
)
@click.option("--updates", default=3, show_default=True, help="How many updates are timed.")
def main(corpus_path: Path, recipe: str, overrides: tuple[str, ...], updates: int) -> None:
    transformers.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    corpus, system = read_corpus(corpus_path), load_recipe(recipe, overrides).systems[0]
    planner, size = registry.family(system.family).create(system.model, corpus), system.training.batch_size
    targets = corpus.targets("train")
    batches = islice(batching.training_batches([0] * len(targets), size, 1, seed=0), updates + 1)
    examples = planner.examples(corpus, [targets[index] for batch in batches for index in batch])
    rates = {}
    for name, run in {"ours": our_updates, f"TRL {trl.__version__}": trl_updates}.items():
        ticks, loss = run(planner, system, examples)
        rates[name] = updates * size / (ticks[-1] - ticks[0])
        click.echo(f"{name}: {rates[name]:.2f} examples/s; first loss {loss:.4f}")
    ours, theirs = rates.values()
    click.echo(f"{system.model.pretrained}, {torch.get_num_threads()} threads: ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
