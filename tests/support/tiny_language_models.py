"""Tiny Qwen2.5-VL, Qwen3, Mistral and Gemma 2 text encoders with random weights, and their tokenizers."""

import string

import diffusers
import transformers
from diffusers.pipelines.flux2.system_messages import SYSTEM_MESSAGE

from tests.support import tiny

WIDTH = 16
SIZES = {
    "vocab_size": 512,
    "hidden_size": WIDTH,
    "intermediate_size": 16,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "initializer_range": 0.1,
}
QWEN_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    "{% if enable_thinking is false %}<think></think>{% endif %}"
)
MISTRAL_CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}[{{ message.role }}]{{ message.content[0].text }}[/]{% endfor %}"
)


def create_qwen_tokenizer():
    """Return a tokenizer with one token for each word of Qwen-Image's template, whose token count is hard-coded."""
    template = diffusers.QwenImagePipeline(None, None, None, None, None).prompt_template_encode
    special_tokens = ["<|im_start|>", "<|im_end|>"]
    texts = [*template.replace(special_tokens[1], special_tokens[0]).split(special_tokens[0]), *tiny.WORDS]
    texts += [" ".join(tiny.WORDS), *string.printable]
    tokenizer = transformers.Qwen2Tokenizer().train_new_from_iterator(
        texts, 512, new_special_tokens=special_tokens, show_progress=False
    )
    tokenizer.chat_template = QWEN_CHAT_TEMPLATE
    return tokenizer


def create_qwen_vl():
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 3, 3]}
    config = transformers.Qwen2_5_VLConfig(
        text_config={**SIZES, "num_hidden_layers": 2, "rope_parameters": rope, "bos_token_id": 0, "eos_token_id": 0},
        vision_config={"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": WIDTH},
    )
    return transformers.Qwen2_5_VLForConditionalGeneration(config).eval(), create_qwen_tokenizer()


def create_qwen3():
    config = transformers.Qwen3Config(**SIZES, head_dim=8, num_hidden_layers=31, tie_word_embeddings=True)
    return transformers.Qwen3ForCausalLM(config).eval(), create_qwen_tokenizer()


def create_mistral():
    """The tokenizer is byte-level, pads on the left, and adds a BOS token that its chat template also contains."""
    config = transformers.Mistral3Config(
        text_config={**SIZES, "model_type": "mistral", "head_dim": 8, "num_hidden_layers": 31},
        vision_config={"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
    )
    texts = [SYSTEM_MESSAGE, *tiny.WORDS, *string.printable]
    backend = transformers.Qwen2Tokenizer().train_new_from_iterator(texts, 500, show_progress=False).backend_tokenizer
    tokenizer = transformers.TokenizersBackend(
        tokenizer_object=backend, bos_token="<s>", pad_token="<pad>", add_bos_token=True, padding_side="left"
    )
    tokenizer.chat_template = MISTRAL_CHAT_TEMPLATE
    return transformers.Mistral3ForConditionalGeneration(config).eval(), tokenizer


def create_gemma():
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_letters]
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    encoder = transformers.Gemma2Model(transformers.Gemma2Config(**SIZES, head_dim=8, num_hidden_layers=2))
    return encoder.eval(), transformers.GemmaTokenizer(vocab=vocabulary, merges=[], add_bos_token=True)
