# One H100 of 80 GB.
name: h100
hardware: {gpus: 1, memory_gb: 78}
models:
  - model: Qwen/Qwen3-8B
    lab: Alibaba
    licence: Apache-2.0
    roles: [juror, member]
    context: 8192
    quantization: fp8
    config: {model_type: qwen3, num_hidden_layers: 36, hidden_size: 4096, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 12288, vocab_size: 151936,
             tie_word_embeddings: false, max_position_embeddings: 40960}
  - model: ibm-granite/granite-3.3-8b-instruct
    lab: IBM
    licence: Apache-2.0
    roles: [juror, member]
    context: 8192
    quantization: fp8
    config: {model_type: granite, num_hidden_layers: 40, hidden_size: 4096, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 12800, vocab_size: 49159,
             tie_word_embeddings: true, max_position_embeddings: 131072}
  - model: microsoft/phi-4
    lab: Microsoft
    licence: MIT
    roles: [juror, member]
    context: 8192
    quantization: fp8
    config: {model_type: phi3, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 40,
             num_key_value_heads: 10, head_dim: 128, intermediate_size: 17920, vocab_size: 100352,
             tie_word_embeddings: false, max_position_embeddings: 16384}
  - model: mistralai/Mistral-Small-24B-Instruct-2501
    lab: Mistral AI
    licence: Apache-2.0
    roles: [chairman]
    context: 8192
    quantization: fp8
    config: {model_type: mistral, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 32768, vocab_size: 131072,
             tie_word_embeddings: false, max_position_embeddings: 32768}
