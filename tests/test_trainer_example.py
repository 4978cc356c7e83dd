import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from examples.trainer_metrics import dialogue_metrics

transformers = pytest.importorskip("transformers")


def test_the_trainer_logs_our_metrics(tmp_path):
    words = Tokenizer(models.WordLevel({"<s>": 0, "<pad>": 1, "</s>": 2, "yes": 3, "no": 4}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special)
    sizes = {
        f"{side}_{part}": 1
        for side in ("encoder", "decoder")
        for part in ("layers", "attention_heads", "ffn_dim")
    }
    model = transformers.BartForConditionalGeneration(
        transformers.BartConfig(vocab_size=5, d_model=4, **sizes)
    )
    model.final_logits_bias[0, 3] = 100  # it says "yes" until it is stopped, after two words
    arguments = transformers.Seq2SeqTrainingArguments(
        tmp_path, predict_with_generate=True, generation_max_length=4, report_to=[], use_cpu=True
    )
    trainer = transformers.Seq2SeqTrainer(
        model,
        arguments,
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer, model),
        compute_metrics=dialogue_metrics(tokenizer),
    )
    logged = trainer.evaluate([{"input_ids": [3], "labels": labels} for labels in ([3, 3, 2], [4, 2])])
    assert (logged["eval_rouge1"], logged["eval_dist1"]) == (50, 25)
