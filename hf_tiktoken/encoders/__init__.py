"""Any tokenizer behind the `Encoder` protocol. transformers is imported only for sources that need it."""
