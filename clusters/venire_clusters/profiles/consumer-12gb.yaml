# One card of 12 GB, such as an RTX 3060 or 4070.
name: consumer-12gb
hardware: {gpus: 1, memory_gb: 11.5}
models:
  - model: meta-llama/Llama-3.2-1B-Instruct
    lab: Meta
    licence: Llama 3.2 Community License
    gated: true
    roles: [juror, member]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: llama, num_hidden_layers: 16, hidden_size: 2048, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 64, intermediate_size: 8192, vocab_size: 128256,
             tie_word_embeddings: true, max_position_embeddings: 131072}
  - model: ibm-granite/granite-4.0-350m
    lab: IBM
    licence: Apache-2.0
    roles: [juror, member]
    context: 4096
    eager: true
    config: {model_type: granite, num_hidden_layers: 28, hidden_size: 1024, num_attention_heads: 16,
             num_key_value_heads: 4, head_dim: 64, intermediate_size: 2048, vocab_size: 100352,
             tie_word_embeddings: true, max_position_embeddings: 32768}
  - model: HuggingFaceTB/SmolLM2-360M-Instruct
    lab: Hugging Face
    licence: Apache-2.0
    roles: [juror, member]
    context: 4096
    eager: true
    config: {model_type: llama, num_hidden_layers: 32, hidden_size: 960, num_attention_heads: 15,
             num_key_value_heads: 5, head_dim: 64, intermediate_size: 2560, vocab_size: 49152,
             tie_word_embeddings: true, max_position_embeddings: 8192}
  - model: Qwen/Qwen3-1.7B
    lab: Alibaba
    licence: Apache-2.0
    roles: [chairman]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: qwen3, num_hidden_layers: 28, hidden_size: 2048, num_attention_heads: 16,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 6144, vocab_size: 151936,
             tie_word_embeddings: true, max_position_embeddings: 40960}
