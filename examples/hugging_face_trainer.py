"""The ordinal log-loss in a Hugging Face ``Trainer``. The reviews are model-written."""

from tempfile import TemporaryDirectory

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

from debategraph.losses import OrdinalLogLoss

NAME = "google/bert_uncased_L-2_H-128_A-2"
REVIEWS = {
    "Dreadful.": 0,
    "Rather dull.": 1,
    "It was fine.": 2,
    "Good fun.": 3,
    "A masterpiece!": 4,
}

set_seed(0)
tokenizer, loss = AutoTokenizer.from_pretrained(NAME), OrdinalLogLoss(num_classes=5, alpha=1.5)
rows = [tokenizer(text) | {"labels": stars} for text, stars in REVIEWS.items()]
with TemporaryDirectory() as folder:
    trainer = Trainer(
        AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=5),
        TrainingArguments(
            folder, num_train_epochs=40, learning_rate=1e-3, save_strategy="no", report_to=[]
        ),
        train_dataset=rows,
        processing_class=tokenizer,
        compute_loss_func=lambda outputs, labels, **_: loss(outputs.logits, labels),
    )
    trainer.train()
    print("predicted stars:", trainer.predict(rows).predictions.argmax(1).tolist())
