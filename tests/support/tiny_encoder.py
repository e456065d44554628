"""A text encoder with random weights, which knows only the given words."""

import tokenizers
import transformers


def build_encoder(folder, vocabulary):
    """Saves a tiny BERT in the folder, with a tokenizer that has one token for each word of the vocabulary."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *vocabulary]
    ids = {word: index for index, word in enumerate(words)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "[UNK]"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
