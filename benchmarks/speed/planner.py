"""The planner's speed beside transformers' Seq2SeqTrainer and generate(), at the authors' settings.

Both sides get the same weights, dropout and token ids. The authors train in fp32, one unpadded example at a
time with two accumulation steps, and sample one reply at a time from the top 50.

    python -m benchmarks.speed.planner cdsc.jsonl runs/alpha30
"""

import copy
import tempfile
import time
from itertools import islice
from pathlib import Path

import click
import torch
import transformers

from benchmarks.speed.trainer_clock import Clock
from reference_models import batching, checkpoints, hardware
from reference_models.corpora.storage import read_corpus
from reference_models.prediction import model_outputs
from reference_models.settings import Decoding, Training
from reference_models.stepping import Stepper


def trainer_rate(planner, examples, batch: int, accumulation: int, bf16: bool) -> float:
    def collate(rows):
        source, mask, target, real = planner.collate(rows)
        labels = torch.cat(
            [target.new_tensor(planner.prompt[1:]).expand(len(rows), -1), target.where(real, -100)], 1
        )
        return {"input_ids": source, "attention_mask": mask, "labels": labels}

    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.Seq2SeqTrainingArguments(
            folder,
            per_device_train_batch_size=batch,
            gradient_accumulation_steps=accumulation,
            learning_rate=2e-5,
            num_train_epochs=1,
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            dataloader_pin_memory=False,
            remove_unused_columns=False,
            save_strategy="no",
            disable_tqdm=True,
        )
        network = copy.deepcopy(planner.network)
        trainer = transformers.Seq2SeqTrainer(network, arguments, collate, examples, callbacks=[clock])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return (len(clock.ticks) - 1) * batch * accumulation / (clock.ticks[-1] - clock.ticks[0])


def our_training_rate(planner, examples, settings: Training) -> float:
    stepper = Stepper(hardware.start(), copy.deepcopy(planner), settings, seed=0)
    lengths = [planner.length(example) for example in examples]
    batches = batching.training_batches(lengths, settings.batch_size, settings.bucket_batches, seed=0)
    stepper.update(examples[: settings.batch_size], 0, 2e-5)
    start = time.perf_counter()
    for number, indices in enumerate(islice(batches, len(examples) // settings.batch_size), 1):
        stepper.update([examples[index] for index in indices], number, 2e-5)
    return len(examples) / (time.perf_counter() - start)


def one_at_a_time_rate(planner, examples, tokens: int) -> float:
    network = planner.network.to(hardware.start().device)
    start = time.perf_counter()
    for example in examples:
        source = torch.tensor([example.source], device=network.device)
        planner.words.decode(
            network.generate(source, do_sample=True, top_k=50, max_new_tokens=tokens + 1).tolist()
        )
    return len(examples) / (time.perf_counter() - start)


def our_generation_rate(planner, corpus, targets, decoding: Decoding) -> float:
    start = time.perf_counter()
    model_outputs(planner, corpus, targets, decoding, scored=False)
    return len(targets) / (time.perf_counter() - start)


@click.command(help=__doc__)
@click.argument("corpus_path", type=click.Path(exists=True, path_type=Path))
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.option("--examples", "count", default=128, help="A multiple of the model's batch size.")
def main(corpus_path: Path, model: Path, count: int) -> None:
    transformers.logging.set_verbosity_error()
    corpus, (planner, system) = read_corpus(corpus_path), checkpoints.load_model(model)
    targets, decoding = batching.subset(corpus.targets("dev"), count), system.decodings[""]
    examples = planner.examples(corpus, targets)
    click.echo(f"{system.model.pretrained}, {len(examples)} examples, {torch.get_num_threads()} threads")

    def report(name: str, ours: float, theirs: float) -> None:
        click.echo(f"{name}: ours {ours:.1f} examples/s, theirs {theirs:.1f}, ratio {ours / theirs:.1f}")

    torch.manual_seed(0)
    ours = our_generation_rate(planner, corpus, targets, decoding)
    report("generation, one at a time", ours, one_at_a_time_rate(planner, examples, decoding.max_tokens))
    ours = our_training_rate(planner, examples, system.training)
    report("training, the authors' settings", ours, trainer_rate(planner, examples, 1, 2, bf16=False))
    bf16 = hardware.has_bf16(hardware.start().device)
    tuned = trainer_rate(planner, examples, system.training.batch_size, 1, bf16)
    report("training, the trainer given our batch size and precision", ours, tuned)


if __name__ == "__main__":
    main()
