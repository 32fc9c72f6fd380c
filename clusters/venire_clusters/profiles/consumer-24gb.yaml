# One card of 24 GB, such as an RTX 3090 or 4090.
name: consumer-24gb
hardware: {gpus: 1, memory_gb: 23.5}
models:
  - model: microsoft/Phi-4-mini-instruct
    lab: Microsoft
    licence: MIT
    roles: [juror, member]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: phi3, num_hidden_layers: 32, hidden_size: 3072, num_attention_heads: 24,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 8192, vocab_size: 200064,
             tie_word_embeddings: true, max_position_embeddings: 131072}
  - model: ibm-granite/granite-3.3-2b-instruct
    lab: IBM
    licence: Apache-2.0
    roles: [juror, member]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: granite, num_hidden_layers: 40, hidden_size: 2048, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 64, intermediate_size: 8192, vocab_size: 49159,
             tie_word_embeddings: true, max_position_embeddings: 131072}
  - model: HuggingFaceTB/SmolLM3-3B
    lab: Hugging Face
    licence: Apache-2.0
    roles: [juror, member]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: smollm3, num_hidden_layers: 36, hidden_size: 2048, num_attention_heads: 16,
             num_key_value_heads: 4, head_dim: 128, intermediate_size: 11008, vocab_size: 128256,
             tie_word_embeddings: true, max_position_embeddings: 65536}
  - model: Qwen/Qwen3-4B-Instruct-2507
    lab: Alibaba
    licence: Apache-2.0
    roles: [chairman]
    context: 4096
    quantization: fp8
    eager: true
    config: {model_type: qwen3, num_hidden_layers: 36, hidden_size: 2560, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 9728, vocab_size: 151936,
             tie_word_embeddings: true, max_position_embeddings: 262144}
