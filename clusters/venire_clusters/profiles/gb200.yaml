# One GB200 tray: four GPUs on arm64.
name: gb200
hardware: {gpus: 4, memory_gb: 180}
models:
  - model: meta-llama/Llama-3.3-70B-Instruct
    lab: Meta
    licence: Llama 3.3 Community License
    gated: true
    roles: [juror, member]
    context: 16384
    quantization: fp8
    config: {model_type: llama, num_hidden_layers: 80, hidden_size: 8192, num_attention_heads: 64,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 28672, vocab_size: 128256,
             tie_word_embeddings: false, max_position_embeddings: 131072}
  - model: mistralai/Mistral-Small-24B-Instruct-2501
    lab: Mistral AI
    licence: Apache-2.0
    roles: [juror, member]
    context: 16384
    config: {model_type: mistral, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 32,
             num_key_value_heads: 8, head_dim: 128, intermediate_size: 32768, vocab_size: 131072,
             tie_word_embeddings: false, max_position_embeddings: 32768}
  - model: microsoft/phi-4
    lab: Microsoft
    licence: MIT
    roles: [juror, member]
    context: 16384
    config: {model_type: phi3, num_hidden_layers: 40, hidden_size: 5120, num_attention_heads: 40,
             num_key_value_heads: 10, head_dim: 128, intermediate_size: 17920, vocab_size: 100352,
             tie_word_embeddings: false, max_position_embeddings: 16384}
  - model: Qwen/Qwen3-235B-A22B-Instruct-2507-FP8
    lab: Alibaba
    licence: Apache-2.0
    roles: [chairman]
    context: 16384
    tensor_parallel: 2
    config: {model_type: qwen3_moe, num_hidden_layers: 94, hidden_size: 4096, num_attention_heads: 64,
             num_key_value_heads: 4, head_dim: 128, intermediate_size: 12288, vocab_size: 151936,
             tie_word_embeddings: false, max_position_embeddings: 262144, num_experts: 128, num_experts_per_tok: 8,
             moe_intermediate_size: 1536, quantization_config: {quant_method: fp8}}
